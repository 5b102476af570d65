"""The puzzles: their rules, their generators, and readers of public puzzle files."""
