"""Converts datasets and tables to other formats and other kinds of file."""
