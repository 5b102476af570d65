"""The LinTree half: puzzles, search strategies, and the traces that their searches leave."""
