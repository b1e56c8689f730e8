"""The one path by which every bandit decides and learns."""
