"""Checks datasets. The table in `datagen_cards.kinds` says which checker each kind has."""
