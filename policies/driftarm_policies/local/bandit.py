"""A bandit in your own process, with the service's configuration, policies and rules."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, SupportsFloat

import numpy as np

from driftarm_policies.api.budgets import BudgetStatus, PutBudgets
from driftarm_policies.api.checkpoints import Checkpoint, CheckpointReason, checkpoints_off
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.explanations import Feature
from driftarm_policies.api.lift import Lift, LiftQuery
from driftarm_policies.api.messages import (
    Action,
    ActivateRequest,
    CancelRequest,
    DecideRequest,
    Decision,
    EventTotal,
    Receipt,
    RewardRequest,
    Stats,
    from_python,
)
from driftarm_policies.api.units import Erased, EraseRequest
from driftarm_policies.api.values import ActionValue, date_of
from driftarm_policies.budgets.eligibility import Ledger
from driftarm_policies.config import BanditConfig, reset_required
from driftarm_policies.engine import learning
from driftarm_policies.engine.decider import Decider, Declined, Inquiry, Stuck
from driftarm_policies.engine.snapshot import first_snapshot
from driftarm_policies.explaining import reasons
from driftarm_policies.explaining.importance import Importances
from driftarm_policies.join.delays import Traffic
from driftarm_policies.join.keys import keys_of, unit_key
from driftarm_policies.join.record import Draw, Record
from driftarm_policies.join.reducer import Reduction
from driftarm_policies.local.budgets import Books, Budgets
from driftarm_policies.local.catalogue import Catalogue
from driftarm_policies.local.checkpoints import Checkpoints
from driftarm_policies.local.join import Join
from driftarm_policies.local.lift import MeasuredRollout, SavedLift
from driftarm_policies.local.recent import RecentOffers
from driftarm_policies.local.saving import SavedBandit, Totals, read_bandit, write_bandit
from driftarm_policies.local.sticky import Expiring
from driftarm_policies.offers.conditions import read_conditions
from driftarm_policies.offers.fingerprints import fingerprint
from driftarm_policies.offers.offer import check_vector_length
from driftarm_policies.rollout.groups import place_of, salted
from driftarm_policies.rollout.observations import Visit
from driftarm_policies.rollout.state import Rollout
from driftarm_policies.storage.records import Held
from driftarm_policies.storage.snapshots import dump_snapshot, load_snapshot
from driftarm_values import to_reward, to_setting


class Bandit:
    """`config` is the body of `PUT /bandits/{name}`, and `clock` gives the seconds since 1970.

    Bad input raises `ValueError` and changes nothing. An instance is not safe to share between threads.

    >>> bandit = Bandit(seed=0)
    >>> decision = bandit.decide(actions=[{"id": "a"}, {"id": "b"}], context={"device": "mobile"})
    >>> decision.probabilities
    [0.5, 0.5]
    >>> bandit.reward(decision.id, 1.0)
    'accepted'
    """

    _lift: MeasuredRollout
    _checkpoints: Checkpoints
    _sticky: Expiring[Stuck]
    _trials: Expiring[float]

    def __init__(
        self,
        config: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._config = BanditConfig.parse({} if config is None else to_setting(config))
        # A stream of its own, so that a simulation with the same seed is not correlated with the draws.
        [self._rng] = np.random.default_rng(seed).spawn(1)
        self._clock, self._time = clock, clock()
        self._wall_offset = time.time() - self._time  # so that checkpoints have dates, and age by `clock`
        self._paused = 0.0  # the time spent in a file, for which windows stood still and the calendar did not
        self._catalogue, self._budgets = Catalogue({}), Budgets(Books())
        self._start_afresh()

    def decide(
        self,
        *,
        actions: Sequence[str | Mapping[str, Any]] | None = None,
        action_set: Mapping[str, Any] | None = None,
        payoff: Literal["action"] | None = None,
        advice: Mapping[str, str | Mapping[str, float]] | None = None,
        context: Mapping[str, Any] | None = None,
        id: str | None = None,
        deferred: bool = False,
        slots: int | Sequence[Mapping[str, Any]] | None = None,
        baseline: ActionValue | Sequence[str] | None = None,
        unit: str | int | None = None,
        sticky: str | int | None = None,
        explain: bool = False,
    ) -> Decision:
        """Choose an action. The arguments are the fields of `POST /decide`."""
        fields = {"actions": actions, "action_set": action_set, "payoff": payoff, "advice": advice}
        others = {"id": id, "deferred": deferred, "baseline": baseline, "unit": unit, "sticky": sticky}
        request = from_python(
            {**fields, "context": context, "slots": slots, "explain": explain, **others}, DecideRequest
        )
        decision_id = request.id or f"{self._totals.id_prefix}-{self._totals.decisions}"
        now = self._now()
        if decision_id in self._join:
            if not (draw := self._join.repeat(decision_id, fingerprint(request), now)):
                return Decision.of_nothing(decision_id, self._snapshot.counters.version)
        elif isinstance(made := self._decide(decision_id, request), Declined):
            return made.decision(request.id or f"{decision_id}-declined")
        else:
            draw = made
        explanation = None
        if explain:
            with suppress(InvalidInput):  # a retry's stored actions may no longer go together
                explanation = reasons.explain(
                    self._config, self._snapshot, request, self._catalogue.flat, draw
                )
        return draw.decision(decision_id, recorded=True, explanation=explanation)

    def reward(
        self,
        id: str | None = None,
        reward: SupportsFloat | None = None,
        *,
        event: str | None = None,
        unit: str | int | None = None,
        sticky: str | int | None = None,
        reward_id: str | None = None,
        action: ActionValue | None = None,
        slot: str | int | None = None,
    ) -> Receipt:
        """Report an outcome, which is learned at once. The arguments are the fields of `POST /reward`."""
        fields = {"id": id, "unit": unit, "sticky": sticky, "event": event, "reward": to_reward(reward)}
        request = from_python(
            {**fields, "reward_id": reward_id, "action": action, "slot": slot}, RewardRequest
        )
        # The timers ring afterwards, so that a decision is never written off by the call that rewards it.
        self._time = self._clock()
        if request.id is None:
            receipt = self._join.report_by_key(request, self._rollout.salt, self._config.rules, self._time)
        else:
            receipt = self._join.report(request, self._time)
        self._totals.rewards += receipt == "accepted"
        self._ring_timers()
        return receipt

    def activate(self, id: str) -> Receipt:
        """Say that a deferred decision's action was shown."""
        return self._join.report(from_python({"id": id}, ActivateRequest), self._now())

    def cancel(self, id: str) -> Receipt:
        """Say that a decision was never used, so that its silence is not learned."""
        return self._join.report(from_python({"id": id}, CancelRequest), self._clock())

    def put_actions(self, actions: Sequence[Mapping[str, Any]]) -> None:
        """Add actions to the catalogue, or replace them by id. `decide` can then offer them by id alone."""
        self._catalogue.put(from_python({"actions": actions}, dict[str, list[Action]])["actions"])

    def delete_action(self, id: str) -> None:
        self._catalogue.delete(id)

    def put_budgets(self, budgets: Sequence[Mapping[str, Any]]) -> None:
        """Add budgets, or replace them by id. Each keeps what it has spent."""
        self._budgets.put(from_python({"budgets": budgets}, PutBudgets).budgets, self._config.rules)

    def budgets(self) -> list[BudgetStatus]:
        """In the order of their ids, each with what it has `spent` and its shadow `price`."""
        now = self._now() + self._paused
        return self._budgets.statuses(self._config.rules, self._snapshot.delays, now)

    def delete_budget(self, id: str) -> None:
        self._budgets.delete(id)

    def erase_unit(self, unit: str | int) -> Erased:
        """Forget its decisions, sticky keys and caps, as `DELETE /bandits/{name}/units/{unit}` does."""
        unit = from_python({"unit": unit}, EraseRequest).unit
        self._now()
        place = place_of(digest := salted(unit, self._rollout.salt))
        keys = [key for key, (_, stuck) in self._sticky.held.items() if stuck.unit == place]
        for key in keys:
            del self._sticky.held[key]
        self._lift.measurement.units.forget(place)
        self._recent = RecentOffers([])  # they do not say whose they are
        decisions = self._join.erase(unit_key(unit, self._rollout.salt))
        return Erased(decisions, len(keys), self._budgets.erase(digest))

    def restart(self) -> None:
        """Start the policy afresh. Open decisions still take their rewards."""
        self._now()
        learning.restart(self._config.policy, self._snapshot, "manual", self._totals.progress)

    def configure(self, config: Mapping[str, Any], *, reset: bool = False) -> None:
        """Replace the whole configuration, as `PUT /bandits/{name}` does."""
        new = BanditConfig.parse(to_setting(config))
        self._now()
        lost = new.incompatible_with(self._config)
        if lost and self._totals.decisions and not reset:
            raise reset_required(lost, "the bandit", "Pass reset=True")
        self._config = new
        self._checkpoints.thin(new.checkpoints)
        if lost or reset:
            self._start_afresh()
        self._lift.assess(new, self._time + self._paused)

    def lift(self, *, event: str | None = None, since: datetime | str | float | None = None) -> Lift:
        """What the policy has earned beside the baseline, as `GET /bandits/{name}/lift` gives it.

        `since` is a time with its zone, or seconds by the clock.
        """
        when = date_of(since) if isinstance(since, int | float) else since
        query = from_python({"event": event, "since": when}, LiftQuery)
        return self._lift.report(self._config, self._now() + self._paused, query.event, query.seconds)

    def reset_lift(self) -> None:
        """Start that measurement afresh. Each unit keeps its group."""
        self._lift = MeasuredRollout(SavedLift(Rollout(self._rollout.salt, self._rollout.epoch + 1)))

    def features(self) -> list[Feature]:
        """Those of the latest decisions, most important first, as `GET /bandits/{name}/features` has them."""
        self._now()
        importances = Importances(self._config, self._snapshot, self._recent.offers())
        for _ in importances.steps():
            pass
        return importances.report().features

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first."""
        return list(self._checkpoints.listed)

    def checkpoint(self) -> Checkpoint:
        """Keep what has been learned so far, to go back to."""
        if not self._config.checkpoints:
            raise checkpoints_off()
        self._now()
        return self._take_checkpoint("manual")

    def rollback(self, checkpoint: str) -> Checkpoint:
        """Go back to the checkpoint with this id. Returns a new one, of what that replaced."""
        parts = self._checkpoints.find(checkpoint)
        self._now()
        undo = self._take_checkpoint("rollback", checkpoint)
        self._snapshot = load_snapshot(parts, self._config.policy)
        self._join.stop_learning()
        return undo

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to one file: what was learned, and the open decisions too."""
        now = self._now()
        saved = SavedBandit(
            config=self._config.as_stored(),
            snapshot=dump_snapshot(self._snapshot),
            totals=self._totals,
            records=self._join.held,
            generator=json.dumps(self._rng.bit_generator.state),
            lift=self._lift.saved(),
            sticky=self._sticky.held,
            trials=self._trials.held,
            time=now,
            paused=self._paused,
            checkpoints=self._checkpoints,
            recent=self._recent.offers(),
            actions=self._catalogue.packed,
            books=self._budgets.books,
        )
        write_bandit(Path(path), saved)

    @classmethod
    def load(cls, path: str | PathLike[str], *, clock: Callable[[], float] = time.time) -> Self:
        """A bandit that goes on where the saved one stopped. Each window has the time that it had left."""
        saved = read_bandit(Path(path))
        paused = clock() - saved.time
        bandit = cls(saved.config, clock=lambda: clock() - paused)
        bandit._snapshot, bandit._totals = load_snapshot(saved.snapshot, bandit._config.policy), saved.totals
        bandit._rng.bit_generator.state = json.loads(saved.generator)
        bandit._catalogue, bandit._checkpoints = Catalogue(saved.actions), saved.checkpoints
        bandit._lift = MeasuredRollout(saved.lift)
        bandit._lift.measurement.pause(saved.time + saved.paused, paused - saved.paused)
        bandit._sticky, bandit._trials = Expiring(saved.sticky), Expiring(saved.trials)
        bandit._recent = RecentOffers(saved.recent)
        bandit._budgets = Budgets(saved.books)
        bandit._paused = paused
        for decision_id, held in saved.records.items():
            bandit._join.add(decision_id, held)
        return bandit

    @property
    def stats(self) -> Stats:
        self._now()
        return Stats(
            decisions=self._totals.decisions,
            rewards=self._totals.rewards,
            learned=self._totals.progress.learned,
            reward_sum=self._totals.progress.reward_sum,
            restarts=sum(self._totals.progress.restarts.values()),
            estimated_regret=self._totals.progress.estimated_regret,
            experts=self._snapshot.status(self._config.policy).experts,
            events=deepcopy(self._totals.events),
        )

    @property
    def _rollout(self) -> Rollout:
        return self._lift.rollout

    def _start_afresh(self) -> None:
        self._snapshot = first_snapshot(self._config.policy, int(self._rng.integers(2**63)))
        self._totals = Totals(id_prefix=self._rng.bytes(4).hex())
        self._join, self._checkpoints = Join(self._take), Checkpoints()
        self._lift = MeasuredRollout(SavedLift(Rollout(salt=self._snapshot.counters.seed.to_bytes(8))))
        self._sticky, self._trials, self._recent = Expiring({}), Expiring({}), RecentOffers([])

    def _decide(self, decision_id: str, request: DecideRequest) -> Draw | Declined:
        config, now, totals = self._config, self._time, self._totals
        key = None if request.sticky is None else salted(request.sticky, self._rollout.salt)
        stuck, (ledger, unit) = self._sticky.get(key, now) if key else None, self._ledger(request)
        decider = Decider(config, self._snapshot, self._rollout)
        decided = decider.decide(Inquiry(request, self._catalogue.flat, stuck, ledger, lambda _: self._rng))
        if ledger:
            self._budgets.count_visit(ledger)
        if isinstance(decided, Declined):
            self._visit(config.rules.visit(decided.assignment, 0, now + self._paused))
            return decided
        record, offer = decided.record, decided.offer
        totals.vector_length = check_vector_length(offer.vector_length, totals.vector_length)
        totals.decisions += len(record.tickets)
        if decided.eligibility:
            self._budgets.commit(decided.eligibility, unit)
        stratum = self._snapshot.delays.stratum(decision_id, record)
        held = Held(now, record, [], keys_of(request, self._rollout.salt), stratum, paused=self._paused)
        self._join.add(decision_id, held)
        self._recent.add(request, offer, record.draw)
        if key and decided.stuck:
            self._sticky.put(key, decided.stuck, now + config.sticky_seconds)
        if not record.deferred:
            self._count(held, record)
        return record.draw

    def _ledger(self, request: DecideRequest) -> tuple[Ledger | None, bytes | None]:
        """If any action has conditions: what they need, and the key of the unit's caps."""
        if not (conditions := read_conditions(request, self._catalogue.flat)):
            return None, None
        unit = None if request.unit is None else salted(request.unit, self._rollout.salt)
        now = self._time + self._paused
        return self._budgets.ledger(conditions, unit, self._config.rules, self._snapshot.delays, now), unit

    def _now(self) -> float:
        """Read the clock, and learn from the silence since."""
        self._time = self._clock()
        self._ring_timers()
        return self._time

    def _ring_timers(self) -> None:
        self._join.follow(self._snapshot.delays.curve, self._config.rules.window)
        self._join.advance(self._time)

    def _count(self, held: Held, record: Record) -> None:
        self._totals.shown += len(record.tickets)
        self._visit(record.visit(held.time + held.paused))

    def _visit(self, visit: Visit | None) -> None:
        if visit:
            self._lift.visit(visit, self._config, self._time + self._paused)

    def _take(self, held: Held, record: Record, reduction: Reduction) -> None:
        """Count and learn what is new of a decision."""
        config, totals, now = self._config, self._totals, self._time
        if reduction.is_newly_active:
            self._count(held, record)
        for name, is_first, value in reduction.events:
            event = totals.events.setdefault(name, EventTotal())
            event.decisions, event.total = event.decisions + is_first, event.total + value
        for charge, amount in reduction.charged:
            self._budgets.settle(charge, amount, reduction.age)
        for slot, lesson in reduction.lessons:
            if config.checkpoints and not config.frozen and self._checkpoints.is_due(now + self._wall_offset):
                self._take_checkpoint("automatic")
            if (trial := record.trial) and lesson.teaches:
                when = min(now, held.time + record.rules.window)  # however late the clock is next read
                total = lesson.trial_total = self._trials.get(trial.key(slot), when)
                ends = when + trial.lasts + record.rules.window
                self._trials.put(trial.key(slot), (total or 0) + lesson.change, ends)
            lesson.time, totals.heard = held.time, totals.heard + lesson.firsts
            traffic = Traffic(now, totals.shown, totals.heard)
            learning.take_lessons(config, self._snapshot, [(lesson, held.learns)], traffic, totals.progress)
            if assignment := lesson.ticket.assignment:
                made = held.time + held.paused
                self._lift.take(made, assignment, lesson.count, lesson.changes, config, now + self._paused)

    def _take_checkpoint(self, reason: CheckpointReason, restored: str | None = None) -> Checkpoint:
        when = date_of(self._time + self._wall_offset)
        return self._checkpoints.take(self._snapshot, when, reason, self._config.checkpoints, restored)
