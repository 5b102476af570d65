"""Joins several datasets of one kind into one, by weight and in a chosen order."""
