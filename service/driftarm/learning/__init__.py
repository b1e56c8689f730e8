"""The learner, which folds each accepted reward into its bandit's snapshot exactly once."""
