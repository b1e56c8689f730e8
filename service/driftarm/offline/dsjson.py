"""Vowpal Wabbit's dsjson log, both ways. The context is the namespace U, and an action's features are A."""

from collections import Counter
from typing import Any

import msgspec
from msgspec import Struct, field

from driftarm_policies.forms import Named, Powers
from driftarm_policies.protocol.errors import InvalidInput
from driftarm_policies.protocol.logged import LoggedDecision
from driftarm_policies.protocol.messages import from_json, from_python
from driftarm_policies.protocol.reading import PAYOFF, PAYOFF_PLACE, read_offer
from driftarm_policies.protocol.terms import Terms, by_position, merged, without_hidden


class Event(Struct, kw_only=True, omit_defaults=True):
    """In this order: Vowpal Wabbit ignores labels that come after `c`."""

    cost: float = field(name="_label_cost")
    probability: float = field(name="_label_probability")
    index: int = field(name="_labelIndex")
    skip: bool = field(name="_skipLearn", default=False)
    time: str | None = field(name="Timestamp", default=None)
    id: str | None = field(name="EventId", default=None)
    a: list[int]  # the actions' numbers from 1, the chosen one first
    c: dict[str, Any]
    p: list[float] | None = None  # in the order of `a`


def to_dsjson(logged: LoggedDecision) -> bytes | None:
    """None if the actions are too many to list."""
    offer = read_offer(logged)
    if offer.region:
        return None
    description, (_, chosen) = offer.description, logged.find_action(offer)
    actions: list[Any]
    if isinstance(description, Named):
        described = zip(description.ids, description.features, strict=True)
        actions = [_namespace(terms, taken="id") | {"id": action_id} for action_id, terms in described]
    elif isinstance(description, Powers):
        actions = [{"id": repr(point), "value": point} for point in description.points.tolist()]
    else:
        actions = description.raw_rows.tolist()
    context = _namespace(description.context)
    multi = [{"_tag": str(name), "A": action} for name, action in zip(offer.actions, actions, strict=True)]
    if offer.payoffs is not None:
        multi = [
            each | {"_payoff": payoff} for each, payoff in zip(multi, offer.payoffs.tolist(), strict=True)
        ]
    order = sorted(range(len(actions)), key=lambda i: i != chosen)
    event = Event(
        cost=-logged.reward * (1.0 if offer.payoffs is None else float(offer.payoffs[chosen])) + 0.0,
        probability=logged.probability,
        index=chosen,
        time=logged.time.strftime("%Y-%m-%dT%H:%M:%S.%fZ") if logged.time else None,
        id=logged.id,
        a=[i + 1 for i in order],
        c=({"U": context} if context else {}) | {"_multi": multi},
        p=[logged.probabilities[i] for i in order] if logged.probabilities else None,
    )
    return msgspec.json.encode(event)


def from_dsjson(line: bytes) -> LoggedDecision | None:
    """None for an event that is marked as not to be learned."""
    event = from_json(line, Event)
    if event.skip:
        return None
    multi = from_python(event.c, _Context).multi
    if not 0 <= event.index < len(multi):
        raise InvalidInput(f"`_labelIndex` is {event.index}, but `_multi` has {len(multi)} actions.")
    actions = [_action(number, each) for number, each in enumerate(multi, 1)]
    masses = dict(zip(event.a, event.p or [], strict=False))
    context = _unwrapped(event.c, "U")
    for action in actions:
        if context and isinstance(
            action["features"], list
        ):  # a vector takes a context only once it has a name
            action["features"] = {"A": action["features"]}
    fields = {
        "id": event.id,
        "context": context or None,
        "actions": actions,
        "action": actions[event.index]["id"],
        "probability": event.probability,
        "probabilities": [masses.get(number + 1, 0.0) for number in range(len(multi))] if masses else None,
        "reward": -event.cost + 0.0,
    }
    logged = from_python(fields, LoggedDecision)
    if logged.actions and (payoff := getattr(logged.actions[event.index], "payoff", None)):
        logged.reward /= payoff
    return logged


class _Context(Struct):
    multi: list[dict[str, Any]] = field(name="_multi")


def _namespace(terms: Terms, taken: str = "") -> dict[str, float | str]:
    """Flat, so that `-q UA` crosses it all. An underscore would make a name a directive."""
    counts, features = Counter(name for name, _ in terms), dict[str, float | str]()
    for name, value in by_position([term for term in terms if term[0] != PAYOFF_PLACE]):
        safe = f"'{name}" if name.startswith("_") or name == taken else name
        features |= {f"{safe}={value}": 1} if counts[name] > 1 else {safe: value}
    return features


def _action(number: int, given: dict[str, Any]) -> dict[str, Any]:
    features = _unwrapped(given, "A")
    own_id = features.pop("id", None) if isinstance(features, dict) else None
    name = next(each for each in (given.get("_tag"), own_id, number) if each not in (None, ""))
    if "_payoff" in given:  # it was written as a feature too
        features = (
            features[:-1] if isinstance(features, list) else {k: features[k] for k in features if k != PAYOFF}
        )
    return {"id": str(name), "features": features or None, "payoff": given.get("_payoff")}


def _unwrapped(given: dict[str, Any], namespace: str) -> Any:
    features = without_hidden(given)
    alone = list(features) == [namespace]
    inner = features.get(namespace)
    is_vector = namespace == "A" and isinstance(inner, list) and all(type(x) in (int, float) for x in inner)
    if alone and (isinstance(inner, dict) or is_vector):
        return inner
    # A list of objects is merged as the Personalizer routes merge it, so that the names match theirs.
    objects: list[dict[str, Any]] = []
    for name, value in features.items():
        is_objects = isinstance(value, list) and all(isinstance(each, dict) for each in value)
        objects += value if is_objects else [{name: value}]
    return merged(objects) or {}
