"""The encyclopedia that questions are made from and that the tools search."""
