"""A decision joined to its reward: one line of a log, ours or another system's."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

import numpy as np
from msgspec import Meta

from driftarm_policies.api.action_sets import Interval
from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_NUMBER
from driftarm_policies.api.messages import Action, Group, Question
from driftarm_policies.api.values import Id, Number, Vector
from driftarm_policies.offers.catalogue import filled_in, offered_ids
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.reading import FlatAction, read_offer
from driftarm_policies.offers.slots import Page


class LoggedDecision(Question, kw_only=True):
    """The request's fields, the reply's, and the reward that was learned."""

    time: datetime | None = None
    id: str | None = None
    action: Id | Number | Vector
    probability: Annotated[float, Meta(ge=1e-300, le=1)] | None = None  # a history may have none
    probabilities: list[float] | None = None
    support: list[float | list[float]] | None = None
    reward: Annotated[float, Meta(ge=-1000 * MAX_NUMBER, le=1000 * MAX_NUMBER)]  # it may be a sum
    events: dict[str, float] | None = None  # the total of each that it had, before their `worth`
    version: int | None = None
    unit: str | None = None  # in our own logs, its salted hash
    group: Group | None = None
    slot: str | None = None  # with `slots`, this line is the decision of the slot with this id
    earlier: list[Id] | None = None  # and these are the actions of the slots before it
    ineligible: dict[str, Ineligible] | None = None  # the actions that had no chance, and why

    def read_offer(self, stored: Mapping[str, FlatAction | None] | None = None) -> Offer:
        """What the action was chosen from. `stored` has those of the `actions` that are in a catalogue."""
        offer = self.whole_offer(stored)
        return self.offer_in(Page(self, offer), stored) if self.slots else self._eligible(offer)

    def whole_offer(self, stored: Mapping[str, FlatAction | None] | None = None) -> Offer:
        """With the ineligible actions too."""
        return read_offer(filled_in(self, stored, stand_ins=self._lacks_some))

    def offer_in(self, page: Page, stored: Mapping[str, FlatAction | None] | None = None) -> Offer:
        """What this line's slot chose from. The lines of one page can share `page`."""
        number, earlier = self.slot_number, self.earlier or []
        if len(earlier) > number or (len(earlier) < number and not self._may_have_gaps(stored or {})):
            raise InvalidInput(
                "With `slots`, a line needs its `slot`, and in `earlier` the actions before it."
            )
        # As when the page was filled, a baseline counts as able to fill a slot even if it is ineligible.
        baselines = {page.named.ids[place.baseline] for place in page.places if place.baseline is not None}
        barred = {action for action, why in (self.ineligible or {}).items() if why != "pacing"} - baselines
        if (
            len(set(earlier) & page.index.keys()) < len(earlier)
            or not (chosen_from := page.offer_for(number, earlier, barred)).actions
        ):
            raise InvalidInput(
                "`earlier` must have different ids of `actions`, which leave one for this slot."
            )
        return self._eligible(chosen_from)

    @property
    def slot_number(self) -> int:
        """The place of `slot` on its page, or -1. An empty slot has a place, but nothing in `earlier`."""
        slots = self.slots or 0
        ids = [*map(str, range(slots))] if isinstance(slots, int) else [slot.id for slot in slots]
        return ids.index(self.slot) if self.slot in ids else -1

    def probabilities_in(self, offer: Offer) -> list[float] | None:
        """In the order of the offer that `read_offer` gave, which lacks the ineligible actions."""
        if not self.probabilities:
            return None
        listed = offered_ids(self.actions) if self.actions and not self.slots else offer.actions
        if len(self.probabilities) != len(listed):
            raise InvalidInput(
                f"There are {len(listed)} actions, but {len(self.probabilities)} `probabilities`."
            )
        if len(listed) == len(offer.actions):
            return self.probabilities
        by_action = dict(zip(listed, self.probabilities, strict=True))
        return [by_action[action] for action in offer.actions]

    def find_action(self, offer: Offer) -> tuple[Offer, int]:
        """An offer that lists the action, and its place in that."""
        if not offer.region and self.action in offer.actions:
            return offer, offer.actions.index(self.action)
        if offer.region and not isinstance(self.action, str):
            point = np.array([self.action])
            if point.shape[1:] == np.shape(offer.actions[0]) and not self._is_far_outside():
                return offer.at(point), 0
        raise InvalidInput(f"The `action` {self.action!r} is not one of those offered.")

    @property
    def _lacks_some(self) -> bool:
        return "not_stored" in (self.ineligible or {}).values()

    def _eligible(self, offer: Offer) -> Offer:
        if not (self.ineligible and offer.form == "list"):
            return offer
        if not (kept := [i for i, action in enumerate(offer.actions) if action not in self.ineligible]):
            raise InvalidInput("Every one of the `actions` is `ineligible`.")
        return offer.among(kept)

    def _may_have_gaps(self, stored: Mapping[str, FlatAction | None]) -> bool:
        """Whether an earlier slot may have been left empty, for want of an eligible action."""
        actions = (*(self.actions or ()), *stored.values())
        return self._lacks_some or any(
            isinstance(action, Action) and action.has_conditions for action in actions
        )

    def _is_far_outside(self) -> bool:
        """By more than the interval's width. The powers of such a point would swamp a fit, or overflow."""
        if not (isinstance(interval := self.action_set, Interval) and isinstance(self.action, float | int)):
            return False
        width = interval.high - interval.low
        return not interval.low - width <= self.action <= interval.high + width
