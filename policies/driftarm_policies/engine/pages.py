"""Filling a page: each slot in turn is a decision among the actions that are left.

This is the reduction that Vowpal Wabbit calls conditional contextual bandits. It is greedy, so the slots that
get most attention should come first.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.values import action_key
from driftarm_policies.budgets.eligibility import Eligibility
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.choosing import Override
from driftarm_policies.engine.constraining import Given, Withheld, choose_eligible
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.join.record import FilledSlot
from driftarm_policies.model.reward_model import Forecast
from driftarm_policies.offers.forms import NamedChoice
from driftarm_policies.offers.slots import Page


def fill_page(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    page: Page,
    overrides: list[Override],
    eligibility: Eligibility | None,
    rng: np.random.Generator,
) -> list[Given] | Withheld:
    """The slots that could be filled. There is an override for each slot, or for none.

    The first draw is the page's. The tickets leave out the page's context.
    """
    filled, slots, withheld = list[Given](), list[FilledSlot](), Withheld({})
    # One slot's offer stands for them all in the estimate of regret, so that the request is kept only once.
    sampled, share = int(rng.random() * len(page.places)), overrides[0].share if overrides else 1.0
    forecasts = _forecasts(config, snapshot, page)
    for number, (place, of_all) in enumerate(zip(page.places, forecasts, strict=True)):
        barred = _barred(eligibility, overrides)
        offer, withheld.ineligible = page.offer_for(number, [slot.action for slot in slots], barred), barred
        override = overrides[number] if overrides and offer.find(overrides[number].action) else None
        if not offer.actions or (overrides and overrides[number].applies and not override):
            continue
        if override:
            override.share = share
        stands_for = len(page.places) * (number == sampled)
        forecast = of_all and of_all.among([page.index[str(action)] for action in offer.actions])
        given = choose_eligible(
            config, snapshot, offer, rng, override, eligibility, forecast, stands_for=stands_for
        )
        given.ineligible = withheld.ineligible = barred | given.ineligible
        share = _share_after(given, override) if override else 1.0
        if isinstance(given, Withheld):
            continue

        draw, choice = given.draw, given.ticket.choice
        assert isinstance(choice, NamedChoice), "a page's actions have named features"
        choice.context = place.terms
        if not filled:
            by_action = dict(zip(offer.actions, draw.probabilities, strict=True))
            draw.probabilities = [by_action.get(action, 0.0) for action in page.offer.actions]
            draw.slots = slots
        filled.append(given)
        slots.append(FilledSlot(place.id, str(draw.action), draw.probability))
    if 0 < len(filled) < len(page.places):
        filled[0].draw.all_slots = [place.id for place in page.places]
    return filled or withheld


def _forecasts(config: BanditConfig, snapshot: Snapshot[Any], page: Page) -> Sequence[Forecast | None]:
    """Of every action in every slot, in one batch. What earlier slots are given changes no forecast.

    The model's bounds on words and products are shared among all the page's actions, even those taken.
    """
    if not config.policy.decides_by_model:
        return [None] * len(page.places)
    return snapshot.model.forecast_all([page.whole_offer(place).description for place in page.places])


def _barred(eligibility: Eligibility | None, overrides: list[Override]) -> dict[str, Ineligible]:
    """The baselines stay on offer, since their group has accounts of its own."""
    barred = eligibility.barred() if eligibility else {}
    for override in overrides if barred else ():
        barred.pop(action_key(override.action), None)
    return barred


def _share_after(given: Given | Withheld, override: Override) -> float:
    """The next probability is conditional on this slot, which is evidence of the group: Bayes's rule."""
    if isinstance(given, Withheld):
        return override.share
    if action_key(override.action) != given.draw.action:
        return 1.0
    return min(override.share * given.agreement / given.draw.probability, 1.0)
