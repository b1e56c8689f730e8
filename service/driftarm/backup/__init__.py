"""Backups: one portable, checksummed file for each bandit."""
