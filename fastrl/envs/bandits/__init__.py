"""Bandits: one state, and a reward for each pull."""
