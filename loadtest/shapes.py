"""The requests of a shop's front page: long-tailed categories, and a few items from a large catalogue."""

from functools import cache

import numpy as np

CLICK_RATE = 0.1
VALUES = (3, 5, 8, 15, 25, 50, 100, 250, 1_000, 50_000)  # of each category in the context
ITEMS = 800


def storefront(rng, *, offered=10, context_width=1, action_width=1):
    """Each width multiplies the number of features on its side."""
    context = {f"c{i}": _long_tailed(rng, values) for i, values in enumerate(VALUES * context_width)}
    items = _items(action_width)
    return {"context": context, "actions": [items[i] for i in rng.choice(ITEMS, offered, replace=False)]}


def click(rng):
    return float(rng.random() < CLICK_RATE)


def _long_tailed(rng, values):
    """Zipf's law, roughly: a value's rank is log-uniform."""
    return f"v{int((values + 1) ** rng.random())}"


@cache
def _items(width):
    rng = np.random.default_rng(0)

    def describe(i):
        price = round(rng.uniform(2, 200), 2)
        return {f"aisle{i}": _long_tailed(rng, 25), f"maker{i}": _long_tailed(rng, 120), f"price{i}": price}

    return [
        {"id": f"item{item}", "features": {k: v for i in range(width) for k, v in describe(i).items()}}
        for item in range(ITEMS)
    ]
