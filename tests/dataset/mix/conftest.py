from tests.cards.made import made as made
from tests.dataset.push.fixture import hub as hub
