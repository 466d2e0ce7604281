"""Finite MDPs, given by their tables and so solved exactly."""
