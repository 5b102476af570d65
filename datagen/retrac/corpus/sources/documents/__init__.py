"""Articles from a folder of Markdown, text, HTML, PDF and Word files. Each format is first turned into HTML."""
