"""From a request to an offer: the checks that the schema alone cannot make."""

from collections import Counter
from typing import Any, cast

import numpy as np
from msgspec import field

from driftarm_policies.api.action_sets import Interval
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_FEATURES_IN_ALL
from driftarm_policies.api.messages import Action, Question
from driftarm_policies.arrays import Array
from driftarm_policies.offers.advice import read_advice
from driftarm_policies.offers.forms import BASELINE, BASELINE_PLACE, Named, Powers, Vectors
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.reading_sets import read_interval, read_vector_set, stack
from driftarm_policies.offers.terms import HOW_EMBEDDINGS_COUNT, Allowance, Terms, flatten

VECTOR, PAYOFF = "(vector)", "(payoff)"
PAYOFF_PLACE = "(place among the payoffs)"  # from 0 to 1, so it means the same for cheap and dear products


class FlatAction(Action, gc=False):
    """A stored action, whose named features have been flattened once for all requests."""

    terms: Terms = field(default_factory=list)
    paths: list[tuple[str, ...]] = field(
        default_factory=list
    )  # for each term, the keys that lead to its value


def not_stored(action_id: str) -> InvalidInput:
    return InvalidInput(
        f"`actions` has the bare id {action_id!r}, which is not stored. Store it with "
        'PUT /bandits/{name}/actions, or send it as {"id": ...}.',
        code="not_stored",
    )


def read_offer(request: Question) -> Offer:
    offer = _read_actions(request)
    if request.slots:
        return _with_named_features(offer)
    if request.baseline is not None:
        _mark_baseline(offer, request.baseline)
    return offer


def _with_named_features(offer: Offer) -> Offer:
    """A slot is a feature of the context, which bare vectors do not have. So each is read as a named one."""
    if offer.form != "list":
        raise InvalidInput("`slots` need a list of `actions`, and cannot go with an `action_set`.")
    if isinstance(offer.description, Vectors):
        ids = cast(list[str], offer.actions)
        rows = offer.description.raw_rows[:, : offer.vector_length].tolist()
        payoffs = [None] * len(ids) if offer.payoffs is None else offer.payoffs.tolist()
        actions = [
            Action(id, {VECTOR: row}, payoff) for id, row, payoff in zip(ids, rows, payoffs, strict=True)
        ]
        offer.description = Named(ids, [], _read_named(actions, offer.payoffs, Allowance()))
    return offer


def _mark_baseline(offer: Offer, baseline: Any) -> None:
    """Being the baseline is a feature, so a good old rule is a head start. A vector has no room for it."""
    if not (found := offer.find(baseline)):
        raise InvalidInput(
            f"The `baseline` {str(baseline)[:300]!r} is not offered. It must be the id of one of the "
            "`actions`, or a point of the `action_set`: with a `step`, one of its ticks."
        )
    described = found[0].description
    if isinstance(described, Named):
        described.features[found[1]].append((BASELINE, "true"))
    elif isinstance(described, Powers):
        described.context.append((BASELINE_PLACE, described.place(float(described.points[found[1]]))))


def _read_actions(request: Question) -> Offer:
    allowance = Allowance()
    context = flatten(request.context, "context", allowance) if request.context else []
    allowance.spend(context)
    actions, action_set = cast("list[Action] | None", request.actions), request.action_set
    if request.payoff and not isinstance(action_set, Interval):
        raise InvalidInput(
            '`"payoff": "action"` needs an interval. In a list, give each action its `payoff`.'
        )
    if actions and not action_set:
        try:
            ids = [action.id for action in actions]
        except AttributeError as error:  # a bare id that no catalogue has filled in
            raise not_stored(str(error.obj)) from None
        offer = _read_list(ids, actions, context, allowance)
        if request.advice is not None:
            offer.experts, offer.advice = sorted(request.advice), read_advice(request.advice, ids)
        return offer
    if actions or not action_set:
        raise InvalidInput("Send either `actions` or an `action_set`.")
    if request.advice is not None:
        raise InvalidInput("`advice` names the ids of `actions`, so it cannot go with an `action_set`.")
    if isinstance(action_set, Interval):
        pays = bool(request.payoff or action_set.payoff) or action_set.cost is not None
        return read_interval(action_set, context, pays=pays, baseline=request.baseline)
    if context:
        raise InvalidInput("Of the kinds of `action_set`, only an interval may have a `context`.")
    return read_vector_set(action_set)


def _read_list(ids: list[str], actions: list[Action], context: Terms, allowance: Allowance) -> Offer:
    if len(set(ids)) < len(ids):
        [(repeated, _)] = Counter(ids).most_common(1)
        raise InvalidInput(f"`actions` has the id {repeated!r} more than once. Give each action its own.")
    payoffs = _read_payoffs(actions)
    vectors = [action.features for action in actions if isinstance(action.features, list)]
    if not vectors:
        return Offer(ids, Named(ids, context, _read_named(actions, payoffs, allowance)), payoffs)
    if context or len(vectors) < len(actions):
        raise InvalidInput(
            "Vector `features` must be on every action, with no `context`. To combine a vector with other "
            'features, give it a name: {"features": {"embedding": [...]}}.'
        )
    rows = stack(vectors, "Vector `features`")
    return Offer(ids, Vectors(rows if payoffs is None else np.c_[rows, payoffs], rows.shape[1]), payoffs)


def _read_payoffs(actions: list[Action]) -> Array | None:
    payoffs = [action.payoff for action in actions if action.payoff is not None]
    if not payoffs:
        return None
    if len(payoffs) < len(actions):
        missing = next(action.id for action in actions if action.payoff is None)
        raise InvalidInput(f"Action {missing!r} has no `payoff`. Give one to all actions, or to none.")
    return np.array(payoffs)


def _read_named(actions: list[Action], payoffs: Array | None, allowance: Allowance) -> list[Terms]:
    described, count = [], 0
    amounts = [0.0] if payoffs is None else payoffs.tolist()
    low, high = min(amounts), max(amounts)
    for index, action in enumerate(actions):
        features = action.features
        if isinstance(features, dict):
            terms = flatten(features, f"actions[{index}].features", allowance)
        else:
            terms = action.terms.copy() if isinstance(action, FlatAction) else []
        if action.payoff is not None:
            terms += (PAYOFF, action.payoff), (PAYOFF_PLACE, (action.payoff - low) / (high - low or 1))
        described.append(terms)
        if terms and (count := count + allowance.spend(terms)) > MAX_FEATURES_IN_ALL:
            raise InvalidInput(
                f"`actions` have more than {MAX_FEATURES_IN_ALL} features in all, "
                f"where {HOW_EMBEDDINGS_COUNT}."
            )
    return described
