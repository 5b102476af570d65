"""What wiki templates put into a sentence: a table of their words, and code for dates and quantities."""
