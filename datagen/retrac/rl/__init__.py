"""Reinforcement learning on questions: the tools, the prompt and the reward, for any trainer."""
