"""Who changed which bandit, and how."""
