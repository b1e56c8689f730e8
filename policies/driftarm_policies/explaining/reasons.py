"""Why one action was chosen: by how much its lead shrinks when each feature is taken out of the offer.

A feature of the context can favour an action only through something about that action. So it is reported
with the action's feature that it interacts with most, or alone if that is the id.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from driftarm_policies.api.explanations import ActionForecast, Explanation, Reason
from driftarm_policies.api.messages import DecideRequest
from driftarm_policies.config import BanditConfig
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.explaining import altering
from driftarm_policies.explaining.altering import ID, PAYOFF_KEY, Key
from driftarm_policies.join.record import Draw
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.offers.catalogue import filled_in
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.reading import FlatAction, read_offer
from driftarm_policies.offers.slots import Page

MAX_REASONS = 5
PAIRED = 3  # the features of each side whose interactions are measured
MAX_WORK = 150_000  # features read, over all the forecasts

NO_FORECAST = "There is no forecast until two rewards have differed."
WATCHING = "This is the view of the reward model, which only watches `{}`. The policy's own may differ."
DELETED = "The action that was chosen has since been deleted, so its features are not known."
UNKNOWN = ActionForecast(None, None)


def explain(
    config: BanditConfig,
    snapshot: Snapshot[Any],
    request: DecideRequest,
    stored: Mapping[str, FlatAction | None] | None,
    draw: Draw,
) -> Explanation:
    """Of a page, the first filled slot. The `draw` may be older than the catalogue, as a retry's is."""
    missing = {a for a in request.actions or () if isinstance(a, str) and not (stored and stored.get(a))}
    if missing and draw.action in missing:
        return Explanation([UNKNOWN] * len(draw.probabilities), [], exploring=False, note=DELETED)
    offer = read_offer(filled_in(request, stored, stand_ins=True))
    reported, model = draw.support or ([draw.action] if offer.region else offer.actions), snapshot.model
    if draw.slots:
        offer = Page(request, offer).first_offer(draw.slots[0].id, draw.slots[0].action)
    elif offer.region:
        offer = offer.at(np.array([*reported, *([] if draw.support else offer.actions)]))
    is_repeat = request.sticky is not None and draw.probability == 1
    is_free = draw.group != "baseline" and not is_repeat and len(offer.actions) > 1
    if not (forecast := model.forecast(offer.description)):
        return Explanation([UNKNOWN] * len(reported), [], exploring=is_free, note=NO_FORECAST)

    forecasts = list(map(ActionForecast, forecast.mean.tolist(), forecast.deviation.tolist()))
    if request.slots or missing:
        by_id = dict(zip(offer.actions, forecasts, strict=True))
        forecasts = [UNKNOWN if action in missing else by_id.get(action, UNKNOWN) for action in reported]
    chosen, worth = offer.actions.index(draw.action), altering.worth(model, offer)
    reasons, left_out = _reasons(model, offer, chosen)
    notes = [
        *[WATCHING.format(config.policy.kind)] * (not config.policy.decides_by_model),
        *["The unit is in the baseline's group, so the policy did not choose."] * (draw.group == "baseline"),
        *[f"The request is large, so {left_out:,} of its features were not tried as reasons."]
        * (left_out > 0),
    ]
    is_best = worth[chosen] >= worth.max() - 1e-9 * np.abs(worth).max()
    return Explanation(forecasts[: len(reported)], reasons, is_free and not is_best, " ".join(notes) or None)


def _reasons(model: RewardModel, offer: Offer, chosen: int) -> tuple[list[Reason], int]:
    """The largest, and how many features there was no time for."""

    @cache
    def lead(*absent: Key) -> float:
        worth = altering.worth(model, altering.without(offer, absent))
        return float(worth[chosen] - worth.mean())

    keys = [*[ID] * bool(offer.description.ids), *[PAYOFF_KEY] * (offer.payoffs is not None)]
    keys += [key for key in altering.features_of(offer) if key not in keys]
    forecasts = MAX_WORK // altering.cost(offer)
    effects: dict[tuple[Key, ...], float] = {(key,): lead() - lead(key) for key in keys[:forecasts]}
    ranked = sorted((key for [key] in effects), key=lambda key: -abs(effects[key,]))
    partners = [key for key in ranked if key.side == "action"][:PAIRED]
    for key in [key for key in ranked if key.side == "context"][: PAIRED * (forecasts > 2 * PAIRED**2)]:
        joint = {each: effects[key,] - (lead(each) - lead(key, each)) for each in partners}
        for each, effect in joint.items():
            effects[each,] -= effect  # so that it is not counted twice
        if joint and (partner := max(joint, key=lambda each: joint[each] * effects[key,])) != ID:
            effects[key, partner] = effects.pop((key,))
    largest = sorted(effects.items(), key=lambda item: -abs(item[1]))[:MAX_REASONS]
    least = 1e-9 * float(np.abs(altering.worth(model, offer)).max())
    reasons = [
        Reason([key.name for key in named], effect) for named, effect in largest if abs(effect) > least
    ]
    return reasons, max(len(keys) - forecasts, 0)
