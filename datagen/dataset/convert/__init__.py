"""The parts of `convert`: where rows come from, what changes them, and where they go."""
