"""Shows a dataset, or one of its rows, in the terminal or as an HTML page."""
