"""Numerical building blocks, shared among the algorithms."""
