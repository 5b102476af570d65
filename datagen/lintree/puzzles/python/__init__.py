"""Puzzles in plain Python: the class that users extend, and what lets the kernels run it."""
