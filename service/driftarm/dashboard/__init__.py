"""The dashboard: what it shows of each bandit, and the page that draws it."""
