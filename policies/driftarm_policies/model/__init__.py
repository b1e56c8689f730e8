"""The reward model: what each action is worth, how sure that is, and when the world has changed."""
