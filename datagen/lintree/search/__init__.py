"""The search strategies, which share one tree, one loop and one scorer interface. They give events, not text."""
