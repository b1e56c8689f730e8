"""A bandit's state now, and its cause, in plain words."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import median
from typing import NamedTuple, get_args

from driftarm.bandits.describing import Condition
from driftarm.bandits.vitals import Vitals
from driftarm.dashboard.schema import Level, State
from driftarm.dashboard.trend import bad_day
from driftarm.dashboard.troubles import RECENT_SECONDS, Cases, troubles_of
from driftarm.dashboard.verdict import ago, amount, duration, guardrail, verdict
from driftarm.learning.crowding import crowding_warning
from driftarm.timeline.periods import Trouble
from driftarm_policies.config import BanditConfig

SILENT_SECONDS, LEAST_PATIENCE_SECONDS = 86_400, 60
BEHIND_SECONDS = 10
LEVELS: tuple[Level, ...] = get_args(Level)
REFUSALS: dict[Trouble, str] = {
    "unknown": "named no decision",
    "late": "came too late",
    "out_of_range": "was out of range",
}


class Stray(NamedTuple):
    """Rewards that are sent to one bandit, for the decisions of another."""

    owner: str
    last: float


Strays = Mapping[str, Stray]  # by the bandit that they are sent to


def service_states(vitals: Vitals) -> list[State]:
    states = []
    if vitals.is_full:
        cause = (
            "Redis is at its `maxmemory`, so it refuses rewards and records no decisions. Give it more "
            "memory, or lower `log_megabytes` or `checkpoints`."
        )
        states.append(State("redis_full", "error", "Redis is full", cause))
    if not vitals.has_learner:
        cause = (
            "No learner is running, so rewards wait. Start a replica with `--role learn`, or with no role."
        )
        states.append(State("no_learner", "error", "No learner", cause))
    return states


def states_of(
    condition: Condition,
    vitals: Vitals,
    strays: Strays,
    offered_at: float | None,
    others: Iterable[State | None],
) -> list[State]:
    """All that apply, gravest first. There is always one.

    `offered_at` is from `last_offered`. The `others` are the states that take more reading to find.
    """
    if not (config := condition.config):
        return [State("damaged", "error", "Damaged", str(condition.info.damage))]
    states = [
        *service_states(vitals),
        *_of_rewards(condition, config, vitals, strays),
        *filter(None, others),
        *_of_learning(condition, config, vitals),
    ]
    traffic = _declining(condition, vitals.now, offered_at) or _of_traffic(condition, config, vitals.now)
    is_stopped = any(state.level == "error" or state.code == "frozen" for state in states)
    if not (traffic.code in ("learning", "awaiting_rewards") and is_stopped):
        states.append(traffic)
    return sorted(states, key=lambda state: LEVELS.index(state.level))


def verdict_of(condition: Condition) -> str:
    if condition.lift:
        return verdict(condition.lift)
    if not condition.config:
        return "Lift is not known: the bandit cannot be read."
    return "Lift is not known yet: no decision with a `baseline` has been counted."


def _of_rewards(condition: Condition, config: BanditConfig, vitals: Vitals, strays: Strays) -> list[State]:
    name, troubles, states = condition.info.name, troubles_of(condition, vitals.now), []
    window = _windows(config)

    def counted(cases: Cases) -> str:
        return f"{cases.rewards:,.0f}, the last {ago(cases.last, vitals.now)}"

    if cases := troubles.get("out_of_range"):
        bounds = "[{:g}, {:g}]".format(*config.rewards.range) if config.rewards.range else "what it takes"
        cause = (
            f"Rewards refused for being outside {bounds}: {counted(cases)}. "
            "Rescale them, or change `rewards.range`."
        )
        states.append(State("rewards_out_of_range", "warning", "Rewards out of range", cause))
    if cases := troubles.get("late"):
        setting = "their event's `window_seconds`" if config.rewards.events else "`rewards.window_seconds`"
        cause = (
            f"Rewards that came after their window of {window} had closed: {counted(cases)}. "
            f"Lengthen {setting}."
        )
        states.append(State("rewards_late", "warning", "Rewards too late", cause))
    for receiver, (owner, last) in strays.items():
        if name in (receiver, owner):
            cause = (
                f"Rewards for decisions of “{owner}” are being sent to “{receiver}”, the last "
                f"{ago(last, vitals.now)}. Give each reward the same `bandit` as its decision."
            )
            states.append(State("rewards_misdirected", "warning", "Rewards sent to the wrong bandit", cause))
    if name not in strays and (cases := troubles.get("unknown")):
        cause = (
            f"Rewards that named no decision of this bandit: {counted(cases)}. "
            f"Check their `bandit`, and their `id`, `unit` or `sticky`; and that they come within the "
            f"window of {window}."
        )
        states.append(State("rewards_unmatched", "warning", "Rewards unmatched", cause))
    are_refused = bool(states)
    if cases := troubles.get("set_aside"):
        cause = f"Rewards that could not be learned: {counted(cases)}. The service's log has each."
        states.append(State("set_aside", "warning", "Rewards set aside", cause))
    if cases := troubles.get("skipped_zeros"):
        cause = (
            f"The learner is behind, so it learns a weighted sample of the zeros. Skipped: {counted(cases)}. "
            "Counts are still exact. Give it a worker of its own, with `--role learn`."
        )
        states.append(State("sampling", "warning", "Learning from a sample", cause))

    # Without a learner the activity is out of date, and a full Redis is itself the cause.
    unrewarded, missed_at = condition.activity.unrewarded, condition.activity.missed_at
    if unrewarded and missed_at and not (service_states(vitals) or condition.unnoted[1]):
        # A few refusals do not explain the lack of many rewards.
        usual_rate = condition.rewarded / max(condition.info.stats.decisions - unrewarded.decisions, 1)
        refused = unrewarded.refused + unrewarded.out_of_range
        is_explained = any(stray.owner == name for stray in strays.values()) or (
            are_refused and refused > usual_rate * unrewarded.decisions / 4
        )
        if vitals.now - missed_at > _patience(condition, config, missed_at) and not is_explained:
            cause = (
                f"No reward has come in {duration(vitals.now - unrewarded.start)}, over "
                f"{unrewarded.decisions:,.0f} decisions. Check that your system calls /reward, and names "
                "this bandit."
            )
            cause += _last_refusal(condition, unrewarded.start, vitals.now)
            if (silence := config.rewards.default_reward) is not None and not config.frozen:
                cause += (
                    f" Meanwhile their silence is learned as {silence:g}: freeze the bandit to stop that."
                )
            states.append(State("rewards_stopped", "error", "No rewards", cause))
    return states


def _last_refusal(condition: Condition, since: float, now: float) -> str:
    """An upload that was refused whole has no warning of its own for long, and may still be the cause."""
    seen = condition.activity.troubles
    last, why = max(
        ((seen[each].last, why) for each, why in REFUSALS.items() if each in seen), default=(0, "")
    )
    return f" One was refused {ago(last, now)}, since it {why}." if last >= since else ""


def _patience(condition: Condition, config: BanditConfig, missed_at: float) -> float:
    """The seconds for which rewards may be missed before that is trouble.

    Silence is learned long before a long window closes, so this goes by the usual delay and not the longest.
    Rewards that come in batches have a lull before each, which counts only as far as many are that late.
    """
    if not (quantiles := condition.delays.quantiles):
        return config.rules.window
    lull = condition.activity.lull if missed_at < condition.activity.lull_until else 0
    delay = max(median(quantiles), min(lull, quantiles[-2]))  # nine rewards in ten come within the last
    return min(config.rules.window, max(2 * delay, LEAST_PATIENCE_SECONDS))


def _windows(config: BanditConfig) -> str:
    shortest, longest = min(event.window for event in config.rules.events), config.rules.window
    return duration(longest) if shortest == longest else f"{duration(shortest)} to {duration(longest)}"


def _of_learning(condition: Condition, config: BanditConfig, vitals: Vitals) -> Iterator[State]:
    stats, lift = condition.info.stats, condition.lift
    if vitals.has_learner and condition.lag_seconds > BEHIND_SECONDS:
        cause = (
            f"Rewards waiting: {stats.pending:,}, the oldest for {duration(condition.lag_seconds)}. "
            "See the service's log for a cause, or add a replica with `--role learn`."
        )
        yield State("learner_behind", "error", "Learner behind", cause)
    if lift:
        for warning in lift.warnings:
            yield State("lift_warning", "warning", "Lift is in doubt", warning)
        for event, report in lift.guardrails.items():
            if report.state == "broken":
                yield State("guardrail", "error", "Guardrail broken", guardrail(event, report))
            elif report.state == "limiting":
                yield State("guardrail", "warning", "Held back by a guardrail", guardrail(event, report))
    if day := bad_day(condition.activity, vitals.now):
        cause = (
            f"In the last day, reward per decision has been {amount(day.now)}, which is {day.words} than in "
            "the week before. If the baseline's has fallen too, look outside the policy."
        )
        yield State("bad_day", "warning", "A bad day", cause)
    if crowded := condition.crowded_features:
        yield State("crowded_features", "warning", "Features left out", crowding_warning(crowded))
    if config.frozen:
        yield State("frozen", "info", "Frozen", "`frozen` is set, so rewards are counted and not learned.")


def _declining(condition: Condition, now: float, offered_at: float | None) -> State | None:
    """A request for which nothing is eligible makes no decision, but it shows that the caller is there."""
    if offered_at is None or now - offered_at > SILENT_SECONDS:
        return None
    if condition.info.stats.decisions:
        decided_at = last_decision(condition, now)
        if decided_at is None or decided_at >= min(offered_at, now - RECENT_SECONDS):
            return None
    cause = (
        "Its latest requests were answered with `action: null`, since no action was eligible. "
        "Each reply's `ineligible` says why."
    )
    return State("declining", "info", "Nothing eligible", cause)


def _of_traffic(condition: Condition, config: BanditConfig, now: float) -> State:
    if not condition.info.stats.decisions:
        return State("new", "info", "No decisions yet", "Send it a request at /decide.")
    if (decided_at := last_decision(condition, now)) is None:
        return State("idle", "info", "Idle", "It has made no decision since it was restored or upgraded.")
    if (quiet := now - decided_at) > SILENT_SECONDS:
        cause = (
            f"It has made no decision for {duration(quiet)}. Check that your system calls /decide, "
            "and that it offers an action that is eligible."
        )
        return State("silent", "warning", "Silent", cause)
    if quiet > RECENT_SECONDS:
        return State("idle", "info", "Idle", f"Its last decision was {duration(quiet)} ago.")
    # Silence is learned too, so `learned` alone does not show that any reward has come.
    if not condition.rewarded or condition.info.stats.learned <= condition.imported:
        silence = config.rewards.default_reward
        cause = (
            f"No reward has been learned yet. Each decision has {duration(config.rules.window)} to get one, "
            f"and without one it {'is skipped' if silence is None else f'earns {silence:g}'}."
        )
        return State("awaiting_rewards", "info", "Waiting for rewards", cause)
    return State("learning", "ok", "Learning", "It is making decisions, and learning from their rewards.")


def last_decision(condition: Condition, now: float) -> float | None:
    """Decisions are timed when a learner notes them, so those that none has noted count as made now."""
    return now if condition.unnoted[0] > 0 else condition.activity.decided_at
