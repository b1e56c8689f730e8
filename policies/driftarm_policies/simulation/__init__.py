"""Simulated decision problems whose best action is known, and the playing of them."""
