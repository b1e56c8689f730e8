"""From Redis's last word on an attempt to the caller's answer, whether or not it was recorded."""

import logging
from secrets import token_urlsafe
from typing import Any

from driftarm.join.attempts import Attempt
from driftarm.join.corrections import Corrections
from driftarm.join.joiner import OneCall
from driftarm.join.recording import DICTIONARY, RECORD
from driftarm.join.records import Seen
from driftarm.join.rewards import Rewards, sighting
from driftarm.redis.connection import Clock
from driftarm.runtime import metrics
from driftarm.runtime.logs import is_due
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import Decision
from driftarm_policies.budgets.eligibility import Ledger
from driftarm_policies.engine.decider import Decided, Declined
from driftarm_policies.join.reducer import Correction, repeat
from driftarm_policies.offers.conditions import read_conditions
from driftarm_policies.offers.fingerprints import fingerprint
from driftarm_policies.offers.offer import wrong_vector_length

_WHY_UNRECORDED = {
    b"unconfirmed": "Redis did not confirm it within --decide-timeout-ms",
    b"overloaded": "its learner is past --max-backlog",
    b"too_large": "Redis is nearly full, and this bandit holds most of it",
    b"stale": "the bandit was reconfigured twice meanwhile",
}

log = logging.getLogger(__name__)


class Conclusions:
    def __init__(self, rewards: Rewards, corrections: Corrections, clock: Clock) -> None:
        self._rewards, self._corrections, self._clock = rewards, corrections, clock

    def conclude(self, attempt: Attempt, exchange: OneCall, reply: Any, now: int) -> Decision:
        asked, decided, bandit = attempt.asked, attempt.decided, attempt.asked.request.bandit
        match reply:
            case [b"held", *stored]:
                self._corrections.drop(bandit, asked.id)
                seen = Seen.read(*stored)
                draw = repeat(seen.record, seen.outcomes, seen.age(now), asked.id, fingerprint(asked.request))
                if not draw:
                    return Decision.of_nothing(asked.id, seen.record.draw.version)
                return attempt.decision(draw, recorded=True)
        if isinstance(decided, InvalidInput):
            raise decided
        match reply, decided:
            case [b"vector_length", pinned], Decided():
                raise wrong_vector_length(decided.offer.vector_length, pinned)
            case b"stored", Decided():
                self._corrections.drop(bandit, asked.id)
                metrics.traffic(bandit).recorded.inc(len(decided.record.tickets))
                _, attachments = exchange.attached
                seen = Seen(now, decided.record, len(attachments[RECORD]), attachments[DICTIONARY], [], 0)
                self._rewards.remember(
                    (bandit, asked.id), sighting(seen, now, exchange.partition), exchange.size
                )
                return attempt.decision(decided.record.draw, recorded=True)
            case b"declined", Declined():
                metrics.DECLINED.labels(bandit).inc()
                return decided.decision(asked.id)
        return self._unrecorded(attempt, b"unconfirmed" if reply == b"failed" else reply)

    def _unrecorded(self, attempt: Attempt, reply: bytes) -> Decision:
        asked, decided, request = attempt.asked, attempt.decided, attempt.asked.request
        if is_due("unrecorded", why := _WHY_UNRECORDED[reply]):
            log.warning("A decision of %s went unrecorded: %s.", request.bandit, why)
        if reply == b"unconfirmed" and (request.id or attempt.wanted):
            # Any first draw on a budget is cancelled, which gives back what it was charged.
            answered = (
                decided.record.draw.actions if isinstance(decided, Decided) and not attempt.wanted else []
            )
            self._corrections.add(Correction(bandit=request.bandit, id=asked.id, answered=answered))
        if attempt.wanted or not isinstance(decided, Decided | Declined):
            # It draws again, among the actions that need nothing of Redis, whatever it first drew. Or else
            # the probability would not be the one that it drew with.
            asked.id = request.id or token_urlsafe(12)
            conditions = read_conditions(request, attempt.grounds.stored)
            attempt.ledger = Ledger(conditions, self._clock(), is_recorded=False)
            decided = attempt.decided = attempt.decider().decide(attempt.inquiry())
        if isinstance(decided, Declined):
            metrics.traffic(request.bandit).unrecorded.inc()
            return decided.decision(asked.id)
        metrics.traffic(request.bandit).unrecorded.inc(len(decided.record.tickets))
        return attempt.decision(decided.record.draw, recorded=False)
