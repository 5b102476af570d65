"""Views and summaries, drawn in a terminal."""
