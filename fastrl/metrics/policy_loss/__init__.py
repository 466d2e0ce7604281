"""The exact loss of a greedy policy on an MDP, and the linear algebra that finds it."""
