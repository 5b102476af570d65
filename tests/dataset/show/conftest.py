from tests.cards.made import made as made
