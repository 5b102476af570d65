"""What the data looks like: text formats, Arrow schemas, and the dataset folder."""

__version__ = "0.1.0"
