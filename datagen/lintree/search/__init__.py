"""Search strategies over one tree, one budget and one scorer interface. They emit events, and know no text."""
