"""Slots: the places of a page, which one decision fills in order, with no action twice."""

from collections import Counter
from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct

from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_FEATURE_BYTES, MAX_SLOT_FEATURES
from driftarm_policies.api.messages import Question, Slot
from driftarm_policies.api.values import action_key
from driftarm_policies.maths.matching import harmless_choices
from driftarm_policies.offers.forms import BASELINE, Named
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.terms import Allowance, Terms, flatten, size_of

SLOT = "(slot)"


class Place(Struct, gc=False):
    """A checked slot. Actions are known by their places in the page's offer."""

    id: str
    terms: Terms  # which join the context, so that an action is not blamed for a dim place
    eligible: set[int]
    baseline: int | None = None


class Page:
    def __init__(self, request: Question, offer: Offer) -> None:
        """`offer` is the request's, and `request` has `slots`."""
        assert isinstance(offer.description, Named), "`read_offer` names the features of a page's actions"
        self.offer, self.named = offer, offer.description
        self.index = {action: i for i, action in enumerate(self.named.ids)}
        self.places = self._read_places(request.slots or 0)
        self._check_size()
        if not harmless_choices([place.eligible for place in self.places]):
            raise InvalidInput(
                f"The {len(self.places)} `slots` cannot each have an action of their own, out of the "
                f"{len(self.index)} `actions` and after each slot's `exclude`. Send more actions."
            )
        if request.baseline is not None:
            self._read_baselines(request.baseline)

    def fits(self, actions: Sequence[str | None]) -> bool:
        """Whether these actions can fill the slots, in order."""
        found = [self.index.get(action or "") for action in actions]
        return len(set(found)) == len(self.places) == len(found) and all(
            i in place.eligible for i, place in zip(found, self.places, strict=True)
        )

    def offer_for(self, number: int, earlier: Collection[str], barred: Collection[str] = ()) -> Offer:
        """What a slot chooses from, once the slots before it have taken the actions `earlier`.

        If so many are `barred` that some slots must be empty, those are the last ones.
        """
        gone = {self.index.get(action) for action in (*earlier, *barred)}
        left = [each.eligible - gone for each in self.places[number:]]
        while not (kept := harmless_choices(left)) and barred and len(left) > 1:
            left.pop()
        return self._offer_among(self.places[number], kept)

    def whole_offer(self, place: Place) -> Offer:
        return self._offer_among(place, list(range(len(self.index))))

    def first_offer(self, slot: str, action: str) -> Offer:
        """For the first slot that was filled, with its `action`. What was barred then is not known here."""
        number = [place.id for place in self.places].index(slot)
        kept = harmless_choices([place.eligible for place in self.places[number:]])
        return self._offer_among(self.places[number], sorted({*kept, self.index[action]}))

    def _offer_among(self, place: Place, kept: list[int]) -> Offer:
        named = (offer := self.offer.among(kept)).description
        assert isinstance(named, Named)
        named.context = named.context + place.terms
        if place.baseline in kept:
            at = kept.index(place.baseline)
            named.features[at] = [*named.features[at], (BASELINE, "true")]
        return offer

    def _read_places(self, slots: int | list[Slot]) -> list[Place]:
        slots = [Slot(str(number)) for number in range(slots)] if isinstance(slots, int) else slots
        [(commonest, count)] = Counter(slot.id for slot in slots).most_common(1)
        if count > 1:
            raise InvalidInput(f"`slots` has the id {commonest!r} more than once. Give each slot its own.")
        places, allowance, everything = [], Allowance(), set(self.index.values())
        for number, slot in enumerate(slots):
            terms = flatten(slot.features or {}, f"slots[{number}].features", allowance)
            allowance.spend(terms)
            # An id that is not offered is passed over, so that one list can serve for every request.
            eligible = everything - {self.index.get(action) for action in slot.exclude}
            places.append(
                Place(slot.id, [(SLOT, slot.id), *((f"{SLOT}.{k}", v) for k, v in terms)], eligible)
            )
        return places

    def _check_size(self) -> None:
        """Each slot is forecast, and later learned, with the whole request."""
        count, named = len(self.places), self.named
        each = size_of(named.context) + sum(1 + size_of(terms) for terms in named.features)
        each += len(self.offer.experts) * len(named.ids)
        if count * each + sum(size_of(place.terms) for place in self.places) > MAX_SLOT_FEATURES:
            raise InvalidInput(
                f"The `slots`, times the request's actions and features, are more than {MAX_SLOT_FEATURES:,}."
            )
        if count * len(msgspec.msgpack.encode(named.context)) > MAX_FEATURE_BYTES:
            raise InvalidInput(
                f"The `slots`, times the `context`, take more than {MAX_FEATURE_BYTES >> 20} MiB."
            )

    def _read_baselines(self, baseline: object) -> None:
        actions = [action_key(each) for each in baseline] if isinstance(baseline, list) else []
        if not self.fits(actions):
            raise InvalidInput(
                f"With `slots`, the `baseline` must be a list of {len(self.places)} different ids of "
                "`actions`: one for each slot, which that slot does not `exclude`."
            )
        for place, action in zip(self.places, actions, strict=True):
            place.baseline = self.index[action]
