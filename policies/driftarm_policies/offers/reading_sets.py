"""From a compact set to an offer: a list of points where that will do, and otherwise a region."""

from decimal import Decimal
from functools import lru_cache
from itertools import chain

import numpy as np
from msgspec.structs import replace

from driftarm_policies.api.action_sets import Ball, Box, Ellipsoid, Interval, Polytope
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.arrays import Array
from driftarm_policies.maths import regions
from driftarm_policies.offers.forms import Powers, Vectors
from driftarm_policies.offers.offer import Offer
from driftarm_policies.offers.terms import Terms

MAX_TICKS = 1_001  # more are thinned evenly; a polynomial loses nothing that could be measured


def read_interval(interval: Interval, context: Terms, *, pays: bool, baseline: object = None) -> Offer:
    if interval.step:
        interval = replace(interval, low=_without_noise(interval.low), high=_without_noise(interval.high))
    low, high = interval.low, interval.high
    if low > high:
        raise InvalidInput(f"`action_set` is upside down: `low` is {low:g}, above `high`, {high:g}.")
    if interval.cost and low < interval.cost:
        raise InvalidInput(
            f"`action_set.low` is {low:g}, below the `cost` of {interval.cost:g}. A payoff may not be "
            "negative, so raise `low`."
        )
    if pays and low < 0:
        raise InvalidInput('With `"payoff": "action"`, `action_set.low` must not be negative.')
    if interval.step:
        region, points = None, np.array(_ticks(low, high, interval.step))
        if len(points) == MAX_TICKS and isinstance(baseline, float) and _is_tick(interval, baseline):
            points = np.union1d(points, [baseline])  # it may have been thinned out
    else:
        region = regions.LineSegment(
            low, high, interval.degree + pays
        )  # price times conversion is one higher
        points = region.probes()
    description = Powers(points, low, high, interval.degree, context)
    payoffs = points - (interval.cost or 0.0) if pays else None
    return Offer(points.tolist(), description, payoffs, "compact" if region else "ticks", region)


def read_vector_set(shape: Box | Ball | Ellipsoid | Polytope) -> Offer:
    region: regions.Region
    match shape:
        case Polytope():
            # A linear response is best at a vertex, and so is every point of the logdet-barrier's support.
            distinct = list({tuple(vertex): vertex for vertex in shape.vertices}.values())
            points = stack(distinct, "`action_set.vertices`")
            return Offer(distinct, Vectors(points, points.shape[1]), None, "compact")
        case Box():
            low, high = stack([shape.low, shape.high], "`action_set.low` and `high`")
            if (low > high).any():
                where = int((low > high).argmax())
                raise InvalidInput(f"`action_set` is upside down: `low[{where}]` is above `high[{where}]`.")
            region = regions.Box(low, high)
        case Ball():
            axes = shape.radius * np.eye(len(shape.center))
            region = regions.Ellipsoid(np.array(shape.center), axes if shape.radius else axes[:0])
        case Ellipsoid():
            rows = stack([shape.center, *shape.axes], "`action_set.center` and `axes`")
            region = regions.Ellipsoid.spanned(rows[0], rows[1:])
    points = region.probes()
    return Offer(points.tolist(), Vectors(points, points.shape[1]), None, "compact", region)


def stack(vectors: list[list[float]], what: str) -> Array:
    lengths = set(map(len, vectors))
    if len(lengths) > 1:
        raise InvalidInput(f"{what} have lengths {min(lengths)} and {max(lengths)}. Send one length.")
    shape = len(vectors), lengths.pop()
    return np.fromiter(chain.from_iterable(vectors), np.float64, shape[0] * shape[1]).reshape(shape)


def _without_noise(number: float) -> float:
    """A caller's 16.99 - 2 is 14.989999999999998, and ticks from there would miss 16.99."""
    short = float(f"{number:.12g}")
    return short if abs(short - number) <= 1e-14 * abs(number) else number


def _is_tick(interval: Interval, point: float) -> bool:
    low, step, at = (Decimal(repr(number)) for number in (interval.low, interval.step, point))
    steps = (at - low) / step
    return interval.low <= point <= interval.high and steps == steps.to_integral_value()


@lru_cache(maxsize=64)
def _ticks(low: float, high: float, step: float) -> tuple[float, ...]:
    """Worked in decimals, so that a tick is 19.99 and not 19.990000000000002."""
    first, last, size = (Decimal(repr(number)) for number in (low, high, step))
    steps = int((last - first) / size + Decimal("1e-9"))
    shown = min(steps, MAX_TICKS - 1)
    ticks = (min(float(first + size * (i * steps // (shown or 1))), high) for i in range(shown + 1))
    return tuple(dict.fromkeys(ticks))
