"""Listing an offer's features, taking them out, and giving them other values."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from driftarm_policies.api.explanations import Kind, Side
from driftarm_policies.arrays import Array
from driftarm_policies.model.features.text import is_free_text
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.offers.forms import Named, Vectors
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.reading import PAYOFF, PAYOFF_PLACE
from driftarm_policies.offers.terms import Terms, size_of

FORECAST_OVERHEAD = 100  # a forecast's fixed cost, in features


class Key(NamedTuple):
    side: Side
    name: str


ID, PAYOFF_KEY = Key("action", "(id)"), Key("action", PAYOFF)


def worth(model: RewardModel, offer: Offer) -> Array:
    forecast = model.forecast(offer.description)
    assert forecast, "the model has seen rewards vary"
    return forecast.mean if offer.payoffs is None else forecast.mean * offer.payoffs


def cost(offer: Offer) -> int:
    """Of one forecast, in features read."""
    described = offer.description
    size = FORECAST_OVERHEAD + size_of(described.context) + len(offer.actions) * (4 + described.length // 8)
    return size + (sum(map(size_of, described.features)) if isinstance(described, Named) else 0)


def features_of(offer: Offer) -> dict[Key, Kind]:
    described = offer.description
    found = {Key("context", name): _kind(value) for name, value in described.context}
    if isinstance(described, Named):
        terms = (term for each in described.features for term in each)
        return found | {Key("action", _shown(name)): _kind(value) for name, value in terms}
    return found | {Key("action", f"[{i}]"): "number" for i in range(described.length)}


def without(offer: Offer, keys: Collection[Key]) -> Offer:
    """With the features absent. Ids become unknown ones, and payoffs and coordinates become their mean."""
    described, payoffs = offer.description, offer.payoffs
    if PAYOFF_KEY in keys and payoffs is not None:
        payoffs = np.full_like(payoffs, payoffs.mean())
    if isinstance(described, Vectors):
        rows, columns = described.raw_rows.copy(), [_column(key) for key in keys if key.name[0] == "["]
        rows[:, columns] = rows[:, columns].mean(axis=0)
        return replace(offer, description=replace(described, raw_rows=rows), payoffs=payoffs)
    described = replace(described, context=_dropped(described.context, "context", keys))
    if isinstance(described, Named) and any(key.side == "action" for key in keys):
        described.features = [_dropped(terms, "action", keys) for terms in described.features]
        described.ids = ["\0"] * len(described.ids) if ID in keys else described.ids
    return replace(offer, description=described, payoffs=payoffs)


def scrambled(offer: Offer, key: Key, donor: Offer, order: list[int]) -> Offer:
    """A context's feature gets its value in `donor`. An action's is dealt out again, in `order`."""
    described = offer.description
    if isinstance(described, Vectors):
        rows = described.raw_rows.copy()
        rows[:, _column(key)] = rows[order, _column(key)]
        described = replace(described, raw_rows=rows)
    elif key.side == "context":
        described = replace(described, context=_swapped(described.context, donor.description.context, key))
    elif isinstance(described, Named):
        given = described.features
        described = replace(
            described, features=[_swapped(given[i], given[j], key) for i, j in enumerate(order)]
        )
    return replace(offer, description=described)


def _dropped(terms: Terms, side: Side, keys: Collection[Key]) -> Terms:
    names = {key.name for key in keys if key.side == side}
    return [term for term in terms if _shown(term[0]) not in names]


def _swapped(terms: Terms, donor: Terms, key: Key) -> Terms:
    return _dropped(terms, key.side, [key]) + [term for term in donor if _shown(term[0]) == key.name]


def _shown(name: str) -> str:
    return PAYOFF if name == PAYOFF_PLACE else name


def _column(key: Key) -> int:
    return int(key.name[1:-1])


def _kind(value: object) -> Kind:
    if isinstance(value, str):
        return "text" if is_free_text(value) else "category"
    return "embedding" if isinstance(value, bytes) else "number"
