"""The one loop, in which an env, an agent and some metrics meet; and the programs that are compiled from it."""
