"""Articles from a folder of Markdown, text, HTML, PDF and Word files. Each format is first turned into HTML."""


class UnreadableFileError(Exception):
    """Its text says why the file cannot be read, and what would help."""
