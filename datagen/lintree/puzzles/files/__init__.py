"""Readers of public puzzle files. A bad problem is reported with its place, and the rest are read."""
