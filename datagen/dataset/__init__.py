"""The commands that work on any kind of dataset: validate, convert, filter, show and push."""
