"""Vowpal Wabbit's dsjson log, both ways. The context is the namespace U, and an action's features are A."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from driftarm.personalizer.namespaces import Namespaces, merge
from driftarm_policies.api.action_sets import Interval
from driftarm_policies.api.budgets import Conditions
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import Group, from_json, from_python
from driftarm_policies.offers.forms import BASELINE, BASELINE_PLACE, Named, Powers
from driftarm_policies.offers.logged import LoggedDecision
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.reading import PAYOFF, PAYOFF_PLACE
from driftarm_policies.offers.terms import Terms, by_position

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"
_DERIVED = (PAYOFF_PLACE, BASELINE, BASELINE_PLACE)  # reading the event adds these features again


class Event(Struct, kw_only=True, omit_defaults=True):
    """In this order: Vowpal Wabbit ignores labels that come after `c`."""

    cost: float = field(name="_label_cost")
    probability: float | None = field(name="_label_probability", default=None)
    index: int | None = field(name="_labelIndex", default=None)
    pdrop: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # the chance that such an event was left out of the log
    time: str | None = field(name="Timestamp", default=None)
    id: str | None = field(name="EventId", default=None)
    original_cost: float | None = field(name="_original_label_cost", default=None)
    # These five are our own. Vowpal Wabbit passes over them.
    baseline: int | None = field(name="_baselineIndex", default=None)
    unit: str | None = field(name="_unit", default=None)
    group: Group | None = field(name="_group", default=None)
    events: dict[str, float] | None = field(name="_events", default=None)
    # The candidates that had no chance. In `_multi`, a policy under evaluation would be free to pick them.
    ineligible: list[dict[str, Any]] = field(name="_ineligible", default_factory=list)
    a: list[int]  # the actions' numbers from 1, the chosen one first
    c: dict[str, Any]
    p: list[float] | None = None  # in the order of `a`


class Subsampled(LoggedDecision, kw_only=True):
    """A decision that stands for others like it, which were dropped from the log."""

    weight: float = 1.0


def weight_of(logged: LoggedDecision) -> float:
    return logged.weight if isinstance(logged, Subsampled) else 1.0


def to_dsjson(logged: LoggedDecision) -> bytes | None:
    """None if the actions are too many to list."""
    offer = logged.whole_offer()
    if offer.region:
        return None
    _, chosen = logged.find_action(offer)
    c, reasons = write_candidates(logged, offer), logged.ineligible or {}
    kept = [i for i, action in enumerate(offer.actions) if action not in reasons]
    barred = {i: reasons[str(action)] for i, action in enumerate(offer.actions) if action in reasons}
    places = {i: place for place, i in enumerate([*kept, *barred])}
    order = sorted(kept, key=lambda i: i != chosen)
    baseline = None if logged.baseline is None else offer.find(logged.baseline)
    event = Event(
        cost=-logged.reward * (1.0 if offer.payoffs is None else float(offer.payoffs[chosen])) + 0.0,
        probability=logged.probability,
        index=places[chosen],
        time=logged.time.strftime(TIME_FORMAT) if logged.time else None,
        id=logged.id,
        baseline=places[baseline[1]] if baseline else None,
        unit=logged.unit,
        group=logged.group,
        events=logged.events,
        ineligible=[c["_multi"][i] | {"_reason": why} for i, why in barred.items()],
        a=[places[i] + 1 for i in order],
        c=c | {"_multi": [c["_multi"][i] for i in kept]},
        p=[logged.probabilities[i] for i in order] if logged.probabilities else None,
    )
    return msgspec.json.encode(event)


def write_candidates(logged: LoggedDecision, offer: Offer) -> dict[str, Any]:
    """An event's `c`: the context and the actions."""
    description = offer.description
    actions: list[Any]
    if isinstance(description, Named):
        described = zip(description.ids, description.features, strict=True)
        actions = [namespace(terms, taken="id") | {"id": action_id} for action_id, terms in described]
    elif isinstance(description, Powers):
        actions = [{"id": repr(point), "value": point} for point in description.points.tolist()]
    else:
        actions = description.raw_rows.tolist()
    context = namespace(description.context)
    multi = [{"_tag": str(name), "A": action} for name, action in zip(offer.actions, actions, strict=True)]
    if offer.payoffs is not None:
        multi = [
            each | {"_payoff": payoff} for each, payoff in zip(multi, offer.payoffs.tolist(), strict=True)
        ]
    shape = logged.action_set
    sources: Sequence[object] = logged.actions or [shape] * len(multi)
    for each, source in zip(multi, sources, strict=True):
        if conditions := _conditions(source):
            each["_conditions"] = conditions
    return ({"U": context} if context else {}) | {"_multi": multi}


def _conditions(source: object) -> Conditions | None:
    if isinstance(source, Interval) and source.budget:
        return Conditions(budget=source.budget, spend=source.spend)
    if isinstance(source, Conditions) and source.has_conditions:
        return Conditions(**{name: getattr(source, name) for name in Conditions.__struct_fields__})
    return None


def read_candidates(
    c: dict[str, Any], ineligible: Sequence[dict[str, Any]] = ()
) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """The context and the actions in an event's `c`, followed by those that were `ineligible`."""
    multi = [*from_python(c, _Context).multi, *ineligible]
    visible = Namespaces(len(multi)).visible
    actions = [_action(number, each, visible(each)) for number, each in enumerate(multi, 1)]
    context = unwrapped(visible(c), "U")
    for action in actions:
        # A vector takes a context only once it has a name.
        if context and isinstance(action["features"], list):
            action["features"] = {"A": action["features"]}
    return context or None, actions


def from_dsjson(line: bytes, *, apprentice: bool = False) -> LoggedDecision:
    event = from_json(line, Event)
    context, actions = read_candidates(event.c, event.ineligible)
    eligible = len(actions) - len(event.ineligible)
    index = event.a[0] - 1 if event.index is None and event.a else event.index
    if index is None or not 0 <= index < eligible:
        raise InvalidInput(f"`_labelIndex` is {index}, but `_multi` has {eligible} actions.")
    if apprentice:
        event, index = _as_shown(event, index), 0
    if event.baseline is not None and not 0 <= event.baseline < len(actions):
        raise InvalidInput(f"`_baselineIndex` is {event.baseline}, but `_multi` has {len(actions)} actions.")
    masses, probability = _masses(event, eligible), event.probability
    masses = masses and masses + [0.0] * len(event.ineligible)
    places = tell_apart(actions, can_merge=masses is not None)
    chosen, kept = places[index], sorted(set(places))
    if masses and len(kept) < len(places):
        if probability is not None:
            twins = sum(mass for i, mass in enumerate(masses) if places[i] == chosen and i != index)
            probability = min(probability + twins, 1.0)
        totals = dict.fromkeys(kept, 0.0)
        for place, mass in zip(places, masses, strict=True):
            totals[place] += mass
        masses = list(totals.values())
    fields = {
        "id": event.id,
        "context": context,
        "actions": [actions[place] for place in kept],
        "action": actions[chosen]["id"],
        "baseline": None if event.baseline is None else actions[places[event.baseline]]["id"],
        "unit": event.unit,
        "group": event.group,
        "events": event.events,
        "probability": probability,
        "probabilities": masses,
        "ineligible": {
            action["id"]: each.get("_reason")
            for action, each in zip(actions[eligible:], event.ineligible, strict=True)
        }
        or None,
        "reward": -event.cost + 0.0,
        "weight": 1 / (1 - event.pdrop),
    }
    logged = from_python(fields, Subsampled)
    logged.reward /= actions[chosen]["payoff"] or 1
    return logged


def _as_shown(event: Event, index: int) -> Event:
    """In apprentice mode the first action is always shown, whichever the label names."""
    if index and event.original_cost is None:
        raise InvalidInput("In apprentice mode the first action was shown, and this line lacks its reward.")
    cost = event.cost if event.original_cost is None else event.original_cost
    return msgspec.structs.replace(
        event, cost=cost, probability=1.0, a=[1], p=[1.0], baseline=0, group="baseline"
    )


def _masses(event: Event, count: int) -> list[float] | None:
    """Each action's probability. `p` may list only the likeliest, and then the rest share what is left."""
    if not (listed := dict(zip(event.a, event.p or [], strict=False))):
        return None
    rest = max(1 - sum(listed.values()), 0.0) / max(count - len(listed), 1)
    return [listed.get(number, rest) for number in range(1, count + 1)]


def tell_apart(actions: list[dict[str, Any]], *, can_merge: bool) -> list[int]:
    """The place of the action that stands for each. Vowpal Wabbit goes by place, so ids may repeat.

    An exact copy is one action with the first, if their probabilities can be added. Any other gets a new id.
    """
    first, places = dict[str, int](), []
    for place, action in enumerate(actions):
        twin = first.setdefault(action["id"], place)
        if twin != place and not (can_merge and action == actions[twin]):
            action["id"], twin = f"{action['id']}#{place + 1}", place
        places.append(twin)
    return places


class _Context(Struct):
    multi: list[dict[str, Any]] = field(name="_multi")


def namespace(terms: Terms, taken: str = "") -> dict[str, float | str]:
    """Flat, so that `-q UA` crosses it all. An underscore would make a name a directive."""
    counts, features = Counter(name for name, _ in terms), dict[str, float | str]()
    for name, value in by_position([term for term in terms if term[0] not in _DERIVED]):
        safe = f"'{name}" if name.startswith("_") or name == taken else name
        features |= {f"{safe}={value}": 1} if counts[name] > 1 else {safe: value}
    return features


def _action(number: int, given: dict[str, Any], visible: dict[str, Any]) -> dict[str, Any]:
    features = unwrapped(visible, "A")
    own_id = features.pop("id", None) if isinstance(features, dict) else None
    name = next(each for each in (given.get("_tag"), own_id, number) if each not in (None, ""))
    if "_payoff" in given:  # it was written as a feature too
        features = (
            features[:-1] if isinstance(features, list) else {k: features[k] for k in features if k != PAYOFF}
        )
    own = {"id": str(name), "features": features or None, "payoff": given.get("_payoff")}
    return conditions | own if isinstance(conditions := given.get("_conditions"), dict) else own


def unwrapped(features: dict[str, Any], wrapper: str) -> Any:
    alone = list(features) == [wrapper]
    inner = features.get(wrapper)
    is_vector = wrapper == "A" and isinstance(inner, list) and all(type(x) in (int, float) for x in inner)
    if alone and (isinstance(inner, dict) or is_vector):
        return inner
    # A list of objects is merged as the Personalizer routes merge it, so that the names match theirs.
    objects: list[dict[str, Any]] = []
    for name, value in features.items():
        is_objects = isinstance(value, list) and all(isinstance(each, dict) for each in value)
        objects += value if is_objects else [{name: value}]
    return merge(objects) or {}
