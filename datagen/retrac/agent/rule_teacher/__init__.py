"""A teacher that is a program. It is given a question's clues with no hidden title, and follows them with the tools."""
