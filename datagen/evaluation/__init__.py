"""Scores a model on puzzles or on questions."""
