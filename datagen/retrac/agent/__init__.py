"""The research agent: a teacher that calls tools in rounds, and writes a state after each round."""
