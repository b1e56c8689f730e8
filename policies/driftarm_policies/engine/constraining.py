"""Choosing one action under budgets, caps and dates. The policy sees the eligible ones, net of prices."""

from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftarm_policies.api.budgets import Ineligible
from driftarm_policies.api.values import action_key
from driftarm_policies.budgets.eligibility import Eligibility
from driftarm_policies.budgets.pricing import Priced, condition_keys, price
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.choosing import Override, Shortlist, choose
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.join.record import Charge, Draw
from driftarm_policies.join.ticket import Ticket
from driftarm_policies.model.reward_model import Forecast
from driftarm_policies.offers.conditions import ACTION_SET
from driftarm_policies.offers.offer import Offer


class Given(Struct, gc=False):
    """The action of a decision, or of one of its slots."""

    draw: Draw
    ticket: Ticket
    agreement: float = 0.0  # the policy's own probability of the baseline
    differs: bool = True  # whether the other group would have been given something else, or nothing
    charge: Charge | None = None
    ineligible: dict[str, Ineligible] = {}  # the actions that had no chance


class Withheld(Struct, gc=False):
    """No action is eligible, for the unit's group."""

    ineligible: dict[str, Ineligible]


def choose_eligible(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    offer: Offer,
    rng: np.random.Generator,
    override: Override | None,
    eligibility: Eligibility | None,
    forecast: Forecast | None = None,
    *,
    stands_for: int = 1,
) -> Given | Withheld:
    """The offer has been checked. Pass its `forecast`, if that has been made."""
    if not eligibility:
        whole = Shortlist(offer, forecast)
        draw, ticket = choose(config, snapshot, offer, rng, override, stands_for=stands_for, shortlist=whole)
        return Given(draw, ticket, override.agreement, override.differs) if override else Given(draw, ticket)
    forecast, keys = forecast or snapshot.model.forecast(offer.description), condition_keys(offer)
    priced, ineligible = price(offer, forecast, eligibility), dict[str, Ineligible]()
    for key, is_priced_out in zip(
        keys if offer.form == "list" else keys[:1], priced.is_priced_out, strict=False
    ):
        if why := eligibility.reason(key, "policy") or ("pacing" if is_priced_out else None):
            ineligible[key] = why
    kept = [i for i, key in enumerate(keys) if key not in ineligible]

    is_one_sided = False
    if override:  # which pays no shadow price, and is charged to the account of its own group
        key = action_key(override.action) if offer.form == "list" else ACTION_SET
        why = eligibility.reason(key, eligibility.group if override.applies else "baseline")
        is_one_sided = bool(why) == bool(kept)
        if is_one_sided:  # only one group can be given anything, so the reply shows the unit's
            override.share = 0.0 if override.applies else 1.0
        if why and override.applies:
            return Withheld({key: why})
        if override.share < 1 and not why:
            ineligible.pop(key, None)
    if not (kept or (override and override.applies)):
        return Withheld(ineligible)

    shortlist = _shortlist(offer, kept, forecast, priced)
    draw, ticket = choose(config, snapshot, offer, rng, override, stands_for=stands_for, shortlist=shortlist)
    if offer.region:
        point, index = offer.at(np.array([draw.action])), 0
        priced = price(point, snapshot.model.forecast(point.description), eligibility)
    else:
        index = offer.actions.index(draw.action)
    charge = eligibility.give(keys[index], priced.rewards[index], priced.break_even[index])
    differs = not override or override.differs or is_one_sided
    return Given(draw, ticket, override.agreement if override and kept else 0.0, differs, charge, ineligible)


def _shortlist(offer: Offer, kept: list[int], forecast: Forecast | None, priced: Priced) -> Shortlist:
    if not kept:  # the baseline will be given, and the policy has no say
        return Shortlist(offer, forecast)
    if priced.has_prices:
        offer = replace(offer, payoffs=priced.net_payoffs(offer))
    costs = np.array([priced.costs[i] for i in kept]) if any(priced.costs) else None
    if len(kept) == len(offer.actions):
        return Shortlist(offer, forecast, costs)
    return Shortlist(offer.among(kept), forecast and forecast.among(kept), costs, kept)
