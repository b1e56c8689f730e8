"""The peers. Each is a function of a `Run`, a seed and its settings, and returns its regret."""
