"""The in-process bandit: the engine, with memory in place of Redis."""
