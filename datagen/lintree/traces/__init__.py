"""Trace datasets: generation, replay, conversion, reward and metrics."""
