"""Records and their outcomes, in memory. The service keeps the same in Redis."""

from collections.abc import Callable, Sequence
from itertools import islice

from msgspec.structs import replace

from driftarm_policies.api.errors import Refusal
from driftarm_policies.api.limits import MAX_SEARCHED_DECISIONS
from driftarm_policies.api.messages import Receipt, RewardRequest
from driftarm_policies.join.delays import Curve
from driftarm_policies.join.keys import keys_of, retry_key
from driftarm_policies.join.record import Draw, Record, Rules
from driftarm_policies.join.reducer import Reduction, Report, expiry, reduce, repeat
from driftarm_policies.join.refusals import check_event, no_open_decision, refusal
from driftarm_policies.local.timers import Timers
from driftarm_policies.storage.records import Held


class Join:
    def __init__(self, take: Callable[[Held, Record, Reduction], None]) -> None:
        """`take` is told what is new in each reduction, with the record as it was before."""
        self._take = take
        self.held: dict[str, Held] = {}
        self._by_key: dict[bytes, dict[str, None]] = {}  # the ids, oldest first
        self._timers, self._curve, self._window = Timers(), Curve(), 0.0

    def __contains__(self, decision_id: str) -> bool:
        return decision_id in self.held

    def add(self, decision_id: str, held: Held) -> None:
        self.held[decision_id] = held
        for key in held.keys:
            self._by_key.setdefault(key, {})[decision_id] = None
        self._timers.set(decision_id, held.time + held.record.rules.window, held.stratum)

    def repeat(self, decision_id: str, fingerprint: int, now: float) -> Draw | None:
        held = self.held[decision_id]
        return repeat(held.record, held.outcomes, now - held.time, decision_id, fingerprint)

    def report(self, report: Report, now: float) -> Receipt:
        held = self.held.get(report.id or "")
        if not held or now >= held.time + expiry(held.record):
            raise refusal("unknown_decision", report.id)
        [verdict] = self._reduce(held, now - held.time, [report]).verdicts
        if isinstance(verdict, Refusal):
            raise verdict
        return verdict

    def report_by_key(self, request: RewardRequest, salt: bytes, rules: Rules, now: float) -> Receipt:
        """The bandit's present `rules` say only why no decision was found."""
        retry = retry_key(request, salt)
        decision_id = next(iter(self._by_key.get(retry or b"", ())), None) or self._find(request, salt, now)
        if decision_id is None:
            check_event(request.event, rules)
            raise no_open_decision(request)
        receipt = self.report(replace(request, id=decision_id, unit=None, sticky=None), now)
        if retry and retry not in self._by_key:
            self._by_key[retry] = {decision_id: None}
            self.held[decision_id].keys.append(retry)
        return receipt

    def follow(self, curve: Curve, window: float) -> None:
        """Write silent decisions off at the ages that `curve` gives, from now on."""
        if curve is not self._curve or window != self._window:
            self._curve, self._window = curve, window
            self._timers.lead_by(curve.leads(window))

    def advance(self, now: float) -> None:
        """Reduce the decisions that have fallen due, and forget those whose ids are free again."""
        for decision_id, set_for in self._timers.ringing(now):
            held = self.held[decision_id]
            closes, stratum, held.stratum = held.time + held.record.rules.window, held.stratum, 0
            if set_for > closes:
                self._forget(decision_id)
                continue
            if any(held.record.tickets):  # or else it is settled, and there is nothing to reduce
                age = max(now - held.time, held.record.rules.window * (now >= closes))
                self._reduce(held, age, writes_off=self._curve.is_due(stratum, age))
            self._timers.set(decision_id, closes + held.record.rules.window * (now >= closes), 0)

    def stop_learning(self) -> None:
        """The decisions made so far will be counted, and not learned."""
        for held in self.held.values():
            held.learns = False

    def erase(self, key: bytes) -> int:
        """Forget the decisions that have this key, and say how many there were."""
        ids = set(self._by_key.get(key, ()))
        for decision_id in ids:
            self._forget(decision_id)
        self._timers.cancel(ids)
        return len(ids)

    def _find(self, request: RewardRequest, salt: bytes, now: float) -> str | None:
        [key] = keys_of(request, salt)
        for decision_id in islice(reversed(self._by_key.get(key, {})), MAX_SEARCHED_DECISIONS):
            held = self.held[decision_id]
            if reduce(held.record, held.outcomes, now - held.time).takes(request):
                return decision_id
        return None

    def _reduce(
        self, held: Held, age: float, reports: Sequence[Report] = (), *, writes_off: bool = False
    ) -> Reduction:
        record = held.record
        reduction = reduce(held.record, held.outcomes, age, reports, writes_off=writes_off)
        held.record, held.outcomes = reduction.kept, reduction.outcomes
        self._take(held, record, reduction)
        return reduction

    def _forget(self, decision_id: str) -> None:
        for key in self.held.pop(decision_id).keys:
            del self._by_key[key][decision_id]
            if not self._by_key[key]:
                del self._by_key[key]
