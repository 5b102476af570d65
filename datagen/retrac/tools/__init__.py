"""The tools that the research agent calls."""
