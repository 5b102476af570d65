"""`datagen serve`: a corpus behind `/retrieve` and MCP, for RL frameworks and other agents."""
