"""How long rewards take to come, and so when a silent decision is to be learned.

A silent decision should count by F(age), the share of rewards that come by its age (Vernade, Cappé and
Perchet 2017). We depart from that paper in two ways. F is learned. And rather than count a fraction of each
decision, we count the whole of that fraction of them: each is *written off* once, at an age drawn from

    G = (1 - q) F / (1 - q F),    where q is the share of decisions that are ever rewarded.

Those that are rewarded by then make up the rest of F. If every decision is rewarded, G is 0, and none is
written off. A reward that comes after a write-off amends it, so a wrong F costs time and leaves no lasting
error.

The long delays of recent decisions cannot have been seen yet. So F is Lynden-Bell's (1971) estimate for data
that are truncated like that, which assumes no shape. An action's own is F to a power (Kalbfleisch and Lawless
1991), which is shrunk towards 1.

Rewards that come in batches, such as a nightly upload, would be learned as a run of successes after a run of
failures, which any policy that follows drift takes for a change. So there, each decision waits until nine
rewards in ten have come, and they are all learned in the order in which they were made.

With several events, the delays are those of the *leading* one, which adds most to the variance of a
decision's reward. The others wait with the silence. Or else a click would have its decision learned as a
failure, days before its order could come. An action whose orders are usually refunded waits for that too.
"""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import field
from xxhash import xxh32_intdigest

from driftarm_policies.api.values import action_key
from driftarm_policies.arrays import Array
from driftarm_policies.join.lesson import Arrival, Lesson
from driftarm_policies.join.record import Record
from driftarm_policies.join.refunds import Refunds
from driftarm_policies.maths.golden import golden_fraction
from driftarm_policies.state import Stored, Table

# A decision is given a stratum of G, from 1 up, and no age. So it follows what is learned while it waits.
STRATA = 16
LEVELS = (np.arange(STRATA) + 0.5) / STRATA
IN_ORDER = STRATA + 1  # the stratum of the decisions that wait
AFTER_REFUNDS = LAST_STRATUM = STRATA + 2  # and of those that wait longer
BATCH = 8  # rewards together. Those that come one by one seem to be in batches of 2.
SAMPLE = 1_024  # rewards, which puts the error in F below half a stratum
LEAST_SAMPLE = 4
PRIOR_REWARDS = 3  # the weight of the pooled delays in an action's, which lets actions differ about twofold
FADING = 1 - 1e-4  # of the events' squares, with each reward
PATIENCE = 0.01  # of the window. A caller who reports failures too has this long to report them in any order.
ROUNDING = 1e-3  # seconds, by which a timer may ring early

_COLUMNS = TIME, DELAY, ACTION, DRAW = range(4)

Outage = tuple[float, float, float]  # its start, its end, and the share of rewards that could not be heard


class Traffic(NamedTuple):
    """The join's totals, at one time."""

    time: float
    shown: int  # decisions
    heard: int  # their first rewards, of each event


class Curve(Stored):
    """Ages in seconds, at each of `LEVELS`."""

    quantiles: list[float] = field(default_factory=list)  # of F. There are none until rewards have come.
    write_offs: list[float] = field(default_factory=list)  # of G. There are none if q is 1.
    rewarded: float = 0.0  # q
    refunds: float = 0.0  # the age by which they have come

    def age(self, stratum: int) -> float:
        """At which its decisions are written off."""
        ages = self.quantiles[-2:] if stratum >= IN_ORDER else self.write_offs[stratum - 1 : stratum]
        return max(ages[0], self.refunds * (stratum == AFTER_REFUNDS)) if ages else math.inf

    def leads(self, window: float) -> list[float]:
        """How long that is before their windows close, for each stratum from 1 up."""
        return [max(window - self.age(stratum), 0.0) for stratum in range(1, LAST_STRATUM + 1)]

    def is_due(self, stratum: int, age: float) -> bool:
        """A decision made under a shorter window comes up too soon, and then waits for that to close."""
        return age >= self.age(stratum) - ROUNDING

    def belief_in_silence(self, time: float, age: float, outages: Sequence[Outage]) -> float:
        """The chance with which to learn the silence of a decision made at `time`.

        If a share m of rewards went unheard, this thins the silent decisions to match.
        """
        delays, m, q = self.quantiles or (LEVELS * age).tolist(), 0.0, self.rewarded
        for start, end, share in outages:
            m = min(m + share * (bisect(delays, end - time) - bisect(delays, start - time)) / STRATA, 1.0)
        return (1 - q) * (1 - m) / (1 - q + q * m) if m else 1.0


class Delays(Stored):
    curve: Curve = field(default_factory=Curve)
    powers: dict[int, float] = field(default_factory=dict)  # by a hash of the action. Above 1 is slower.
    # Each row has a reward's `_COLUMNS`, and then the traffic when it came.
    sample: Table = field(
        default_factory=lambda: Table(rows=np.zeros((0, len(_COLUMNS) + len(Traffic._fields))))
    )
    seen: int = 0
    began: float = 0.0  # when the first decision to be rewarded was made
    # The rows that are next to be replaced, last first. The sample is fitted again once they all have been.
    next_out: list[int] = field(default_factory=list)
    bar: tuple[float, float] = (
        1.0,
        0.0,
    )  # the draw and the time of the best of those, which a reward must beat
    last: tuple[float, float] = (0.0, 0.0)  # when the last reward came, and the decisions shown by then
    # Fading sums of 1, g and g squared, where g is the number of decisions between one reward and the next.
    gaps: tuple[float, float, float] = (0.0, 0.0, 0.0)

    hears_zeros: bool = False
    leading: str = ""
    squares: dict[str, float] = field(default_factory=dict)  # for each event, a fading sum over its rewards
    sums: dict[str, float] = field(default_factory=dict)  # and of their worth itself
    not_leading: int = 0  # the part of `Traffic.heard` that is not of the leading event
    refunds: Refunds = field(default_factory=Refunds)

    @property
    def leading_share(self) -> float:
        """Of a decision's reward, how much is the leading event's."""
        whole = sum(self.sums.values())
        return self.sums.get(self.leading, 0.0) / whole if whole > 0 else 1.0

    def waiting_events(self, record: Record) -> tuple[int, ...]:
        """Those whose rewards are to wait for the write-off."""
        rules, (count, total, squares) = record.rules, self.gaps
        others = tuple(
            place for place, event in enumerate(rules.events) if (event.name or "") != self.leading
        )
        if len(others) == len(rules.events):  # the events have been renamed
            return ()
        all_wait = count * squares > BATCH * total**2 or self._awaits_refund(record)
        return tuple(range(len(rules.events))) if all_wait else others

    def stratum(self, decision_id: str, record: Record) -> int:
        """A slow action's decisions go in later strata. It is 0 if silence is never to be learned."""
        if record.rules.default_reward is None:
            return 0
        if len(record.waiting) == len(record.rules.events):
            return AFTER_REFUNDS if self._awaits_refund(record) else IN_ORDER
        draw = _hash(decision_id) / 2**32
        if self.powers and not record.draw.slots:
            draw **= 1 / self.powers.get(_hash(action_key(record.draw.action)), 1.0)
        return 1 + int(draw * STRATA)

    def take(self, lesson: Lesson, window: float, traffic: Traffic) -> None:
        for arrival in lesson.arrivals:
            if arrival.event or self.leading:
                self._weigh(arrival, traffic)
            if arrival.is_refund or self.refunds.counts:
                is_leading = arrival.event == self.leading
                self.refunds.take(_hash(lesson.action or ""), arrival, lesson.age, is_leading=is_leading)
            if arrival.event != self.leading:
                self.not_leading += arrival.is_first
            elif arrival.is_first and lesson.time is not None:
                self.hears_zeros |= not arrival.worth
                own = Traffic(traffic.time, traffic.shown, traffic.heard - self.not_leading)
                self.observe(lesson.time, lesson.age, lesson.action or "", window, own)

    def _awaits_refund(self, record: Record) -> bool:
        actions = record.draw.actions if self.refunds.counts else ()
        return any(self.refunds.are_usual(_hash(action_key(action))) for action in actions)

    def _weigh(self, arrival: Arrival, traffic: Traffic) -> None:
        """An event takes the lead once it has twice the leader's squares. The sample then starts again."""
        largest = max(self.squares.values(), default=0.0)
        self.squares = {name: FADING * each for name, each in self.squares.items() if each > 1e-9 * largest}
        squares = self.squares[arrival.event] = self.squares.get(arrival.event, 0.0) + arrival.worth**2
        self.sums = {name: FADING * self.sums.get(name, 0.0) for name in self.squares}
        self.sums[arrival.event] += arrival.worth
        if squares > 2 * self.squares.get(self.leading, 0.0):
            self.leading, self.not_leading = arrival.event, traffic.heard - 1
            self.curve, self.powers, self.next_out = Curve(), {}, []
            self.seen, self.gaps = 0, (0.0, 0.0, 0.0)

    def observe(self, time: float, delay: float, action: str, window: float, traffic: Traffic) -> None:
        """Take in the leading event's first reward, for a decision that was made at `time`."""
        self._note_gap(now := time + delay, window, traffic)
        self.seen, self.began = self.seen + 1, min(self.began, time) if self.seen else time
        draw = golden_fraction(self.seen)
        if self.seen <= SAMPLE:
            row = self.seen - 1
            self.sample.grow(1 << row.bit_length())
        elif draw * max(delay / window, 1) ** 2 < self.bar[0] * max((now - self.bar[1]) / window, 1) ** 2:
            row = self.next_out.pop()
        else:
            return
        self.sample["rows"][row] = time, delay, _hash(action), draw, *traffic
        self.sample.touch(row)
        if self.seen >= SAMPLE and not self.next_out:
            self._choose_next_out(now, window)
        elif not LEAST_SAMPLE <= self.seen < SAMPLE or self.seen % (1 << (self.seen // STRATA).bit_length()):
            return  # while the sample is filling, it is fitted each time that it has grown by a tenth or so
        self._fit(self.sample["rows"][: self.seen], now, window)

    def _note_gap(self, now: float, window: float, traffic: Traffic) -> None:
        """The service reads its traffic once for many rewards, so the decisions are shared out by time."""
        (then, shown), (count, total, squares) = self.last, self.gaps
        elapsed = max(now - then, 0.0)
        gap = (traffic.shown - shown) * (
            elapsed / (traffic.time - then) if traffic.time > then + elapsed else 1
        )
        kept = math.exp(-elapsed / window)
        self.gaps = kept * count + 1, kept * total + gap, kept * squares + gap**2
        self.last = then + elapsed, shown + gap

    def _choose_next_out(self, now: float, window: float) -> None:
        """The sample is uniform over the last window, and thinner before that, whatever the delays."""
        rows = self.sample["rows"]
        ranks = rows[:, DRAW] * np.maximum((now - rows[:, TIME]) / window, 1) ** 2
        self.next_out = ranks.argsort()[-SAMPLE // STRATA :].tolist()
        self.bar = rows.item(self.next_out[0], DRAW), rows.item(self.next_out[0], TIME)

    def _fit(self, rows: Array, now: float, window: float) -> None:
        rows = rows[rows[:, DELAY].argsort()]
        times, delays, actions, size = rows[:, TIME], rows[:, DELAY], rows[:, ACTION].astype(int), len(rows)
        ages = np.maximum(now - times, delays)
        # A delay is ranked among those no longer than it, of the decisions that are old enough for it.
        # Where those are very few, one delay would take much of F, so they have a floor (Lai and Ying 1991).
        ranks = np.arange(1, size + 1)
        at_risk = np.maximum(ranks - np.sort(ages).searchsorted(delays), np.minimum(ranks, math.sqrt(size)))
        hazards = np.log1p(1 / at_risk)
        log_f = hazards.cumsum() - hazards.sum()
        f = np.exp(log_f)
        quantiles = np.interp(LEVELS, f, delays)
        latest = min(times.max(), now - PATIENCE * window * self.hears_zeros)
        q = self._share_rewarded(rows[:, len(_COLUMNS) :], quantiles, latest, window)
        write_offs = np.interp(LEVELS / (1 - q + q * LEVELS), f, delays).tolist() if q < 1 else []
        self.curve = Curve(quantiles.tolist(), write_offs, q, self.refunds.wait)
        if not write_offs:
            self.powers = {}
            return

        # Under F to the power p, each of these is exponential with a mean of 1 / p.
        earliness = (
            log_f[delays.searchsorted(ages, "right") - 1] - log_f[delays.searchsorted(delays, "right") - 1]
        )
        keys, places, counts = np.unique(actions, return_inverse=True, return_counts=True)
        sums = np.bincount(places, earliness / earliness.mean()) if earliness.any() else counts
        powers, is_known = (counts + PRIOR_REWARDS) / (sums + PRIOR_REWARDS), counts >= PRIOR_REWARDS
        self.powers = dict(zip(keys[is_known].tolist(), powers[is_known].tolist(), strict=True))

    def _share_rewarded(self, totals: Array, quantiles: Array, latest: float, window: float) -> float:
        """The rewards that came lately, over those that would have come if every decision had one.

        It errs high by a deviation, and leaves out the decisions since the `latest` that has had its chance.
        So a caller who rewards everything, however late, is never taken for one who does not.
        """
        times, shown, heard = np.vstack([(self.began, 0, 0), totals[np.lexsort(totals.T[::-1])]]).T
        span = np.array([min(times[-1] - window, times[len(times) // 2]), times[-1]])
        made_by = np.minimum(span[:, None] - quantiles, latest)
        expected = np.diff(np.interp(made_by, times, shown, left=0).mean(axis=1)).item()
        came = max(np.diff(np.interp(span, times, heard, left=0)).item(), 1.0)
        return min((came + math.sqrt(came)) / max(expected, 1.0), 1.0)


def _hash(text: str) -> int:
    return xxh32_intdigest(text.encode())
