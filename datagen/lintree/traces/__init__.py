"""Trace datasets: generating, replaying and converting them, and the reward and the metrics."""
