"""A page of slots in dsjson, both ways: what `vw --ccb_explore_adf` reads, and what Personalizer writes.

We write only the slots that have an outcome, and each one's `_inc` lists just what it chose from. So an event
is right by itself, whichever of the page's slots it holds, and none has to wait for the others.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from xxhash import xxh3_64_hexdigest

from driftarm.offline.dsjson import (
    TIME_FORMAT,
    Subsampled,
    namespace,
    read_candidates,
    tell_apart,
    unwrapped,
    write_candidates,
)
from driftarm.personalizer.namespaces import Namespaces
from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_SLOTS
from driftarm_policies.api.messages import Group, Slot, from_json, from_python
from driftarm_policies.offers.logged import LoggedDecision
from driftarm_policies.offers.slots import Page

# Vowpal Wabbit's client makes up an id for each unnamed slot of each event: a UUID, and then its seed.
_MADE_UP = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\d*", re.IGNORECASE)


class SlotOutcome(Struct, kw_only=True, omit_defaults=True):
    cost: float = field(name="_label_cost")
    id: str | int | None = field(name="_id", default=None)
    a: Annotated[list[int], Meta(min_length=1)] | int = field(name="_a")  # from 0, the chosen action first
    p: Annotated[list[float], Meta(min_length=1)] | float = field(name="_p")
    original_cost: float | None = field(name="_original_label_cost", default=None)


class WholePage(Struct, omit_defaults=True):
    """Our own field, since `_slots` may have only some of the page's. Vowpal Wabbit passes over it."""

    slots: Annotated[int, Meta(le=MAX_SLOTS)] | list[Slot]
    shown: list[int]  # the actions of the filled slots, as far as the last one with an outcome here
    events: dict[str, dict[str, float]] = {}  # by the slot's id, as are the next two
    ineligible: dict[str, dict[str, Ineligible]] = {}
    gaps: dict[str, int] = {}  # how many of the slots before it were empty


class PageEvent(Struct, kw_only=True, omit_defaults=True):
    """In this order: Vowpal Wabbit needs the slots, in `c`, before their outcomes."""

    time: str | None = field(name="Timestamp", default=None)
    id: str | None = field(name="EventId", default=None)
    pdrop: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    unit: str | None = field(name="_unit", default=None)
    group: Group | None = field(name="_group", default=None)
    whole: WholePage | None = field(name="_wholePage", default=None)
    baseline: list[int] | None = field(name="_ba", default=None)
    c: dict[str, Any]
    outcomes: Annotated[list[SlotOutcome], Meta(min_length=1)] = field(name="_outcomes")


class _Context(Struct):
    slots: list[dict[str, Any]] = field(name="_slots")


class _SlotFields(Struct):
    id: str | int | None = field(name="_id", default=None)
    included: list[int] | None = field(name="_inc", default=None)


def by_page(decisions: Iterable[LoggedDecision]) -> Iterable[list[LoggedDecision]]:
    """The slots of a page together, and any other decision alone. An id may be used again at a later time."""
    pages: dict[object, list[LoggedDecision]] = {}
    for number, logged in enumerate(decisions):
        pages.setdefault((logged.id, logged.time) if logged.slots else number, []).append(logged)
    return pages.values()


def page_to_dsjson(decisions: Sequence[LoggedDecision]) -> bytes:
    """One event for these slots of one page."""
    *_, last = decisions = sorted(decisions, key=lambda each: len(each.earlier or ()))
    page = Page(last, offer := last.whole_offer())
    slots, outcomes, gaps = [], [], {}
    for logged in decisions:
        place, chosen = page.places[logged.slot_number], page.index[str(logged.action)]
        if empty := logged.slot_number - len(logged.earlier or ()):
            gaps[place.id] = empty
        included = [page.index[str(action)] for action in logged.offer_in(page).actions]
        slots.append({"_id": place.id, "_inc": included, "S": namespace(place.terms)})
        earned = logged.reward * (1.0 if offer.payoffs is None else float(offer.payoffs[chosen]))
        assert logged.probability, "our own log has every probability"
        outcomes.append(SlotOutcome(cost=-earned + 0.0, id=place.id, a=[chosen], p=[logged.probability]))
    shown = [page.index[str(action)] for action in [*(last.earlier or ()), last.action]]
    event = PageEvent(
        time=last.time.strftime(TIME_FORMAT) if last.time else None,
        id=last.id,
        unit=last.unit,
        group=last.group,
        whole=WholePage(
            last.slots or 0,
            shown,
            {str(each.slot): each.events for each in decisions if each.events},
            {str(each.slot): each.ineligible for each in decisions if each.ineligible},
            gaps,
        ),
        baseline=[place.baseline for place in page.places if place.baseline is not None] or None,
        c=write_candidates(last, offer) | {"_slots": slots},
        outcomes=outcomes,
    )
    return msgspec.json.encode(event)


def page_from_dsjson(line: bytes, *, apprentice: bool = False) -> list[LoggedDecision]:
    """A decision for each outcome."""
    event = from_json(line, PageEvent)
    context, actions = read_candidates(event.c)
    tell_apart(actions, can_merge=False)
    ids = [action["id"] for action in actions]
    if apprentice:
        event = _as_shown(event)
    slots, shown, numbered = _read_slots(event, ids)
    fields = {
        "id": event.id or xxh3_64_hexdigest(line),  # by which a page's slots are known to belong together
        "context": context,
        "actions": actions,
        "slots": msgspec.to_builtins(slots),
        "baseline": _ids_at(event.baseline, ids, "_ba") if event.baseline else None,
        "unit": event.unit,
        "group": event.group,
        "weight": 1 / (1 - event.pdrop),
    }
    decisions: list[LoggedDecision] = []
    for number, filled, outcome in numbered:
        own = {
            "slot": slots[number].id,
            "earlier": shown[:filled],
            "action": shown[filled],
            "probability": _listed(outcome.p)[0],
            "reward": -outcome.cost + 0.0,
            "events": event.whole.events.get(slots[number].id) if event.whole else None,
            "ineligible": event.whole.ineligible.get(slots[number].id) if event.whole else None,
        }
        logged = from_python(fields | own, Subsampled)
        logged.reward /= actions[ids.index(shown[filled])]["payoff"] or 1
        if len(masses := _listed(outcome.p)) > 1:
            listed = dict(zip(_ids_at(_listed(outcome.a), ids, "_a"), masses, strict=False))
            offered = logged.read_offer().actions
            rest = max(1 - sum(masses), 0.0) / max(len(set(offered) - listed.keys()), 1)
            logged.probabilities = [listed.get(str(action), rest) for action in offered]
        decisions.append(logged)
    return decisions


def _read_slots(
    event: PageEvent, ids: list[str]
) -> tuple[list[Slot], list[str], list[tuple[int, int, SlotOutcome]]]:
    """All the page's slots, the actions shown in them, and the outcomes.

    Each outcome comes after the number of its slot, and the number of filled slots before that.
    """
    if whole := event.whole:
        count = whole.slots if isinstance(whole.slots, int) else 0
        slots = whole.slots if isinstance(whole.slots, list) else [Slot(str(i)) for i in range(count)]
        shown = _ids_at(whole.shown, ids, "_wholePage")
        numbers = {
            slot.id: (number, filled)
            for number, slot in enumerate(slots)
            if 0 <= (filled := number - whole.gaps.get(slot.id, 0)) < len(shown)
        }
        if any(str(each.id) not in numbers for each in event.outcomes):
            raise InvalidInput("`_outcomes` has a slot that is not in `_wholePage`.")
        return slots, shown, [(*numbers[str(each.id)], each) for each in event.outcomes]
    given = from_python(event.c, _Context).slots
    if len(given) != len(event.outcomes):
        raise InvalidInput(f"There are {len(given)} `_slots`, but {len(event.outcomes)} `_outcomes`.")
    slots, visible = [], Namespaces(len(given)).visible
    for number, (each, outcome) in enumerate(zip(given, event.outcomes, strict=True)):
        slot = from_python(each, _SlotFields)
        included = set(_ids_at(slot.included or [], ids, "_inc") or ids)
        names = (str(name) for name in (slot.id, outcome.id, number) if name not in (None, ""))
        name = next(name for name in names if not _MADE_UP.fullmatch(name))
        features = unwrapped(visible(each), "S") or None
        slots.append(Slot(name, features, [action for action in ids if action not in included]))
    shown = _ids_at([_listed(each.a)[0] for each in event.outcomes], ids, "_a")
    return slots, shown, [(number, number, each) for number, each in enumerate(event.outcomes)]


def _as_shown(event: PageEvent) -> PageEvent:
    """In apprentice mode the baseline is always shown, whichever actions the outcomes name."""
    if event.whole or not event.baseline or len(event.baseline) != len(event.outcomes):
        raise InvalidInput("In apprentice mode the baseline was shown, and this line does not say which.")
    outcomes = []
    for action, each in zip(event.baseline, event.outcomes, strict=True):
        if _listed(each.a)[0] != action and each.original_cost is None:
            raise InvalidInput("In apprentice mode the baseline was shown, and this line lacks its reward.")
        cost = each.cost if each.original_cost is None else each.original_cost
        outcomes.append(SlotOutcome(cost=cost, id=each.id, a=[action], p=[1.0]))
    return msgspec.structs.replace(event, outcomes=outcomes, group="baseline")


def _ids_at(places: list[int], ids: list[str], name: str) -> list[str]:
    for place in places:
        if not 0 <= place < len(ids):
            raise InvalidInput(f"`{name}` has {place}, but `_multi` has {len(ids)} actions.")
    return [ids[place] for place in places]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
