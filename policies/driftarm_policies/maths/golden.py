"""Multiples of the golden ratio are spread evenly, so they stand in for random draws where none is stored."""


def golden_fraction(count: float) -> float:
    """From 0 to 1."""
    return count * 0.6180339887 % 1
