"""A bandit's lift, in plain sentences."""

import math

import numpy as np

from driftarm_policies.api.lift import GuardrailReport, Lift


def verdict(report: Lift) -> str:
    if not (found := finding(report)):
        return f"Lift is not known{'' if report.warnings else ' yet'}: {why_unknown(report)}."
    present, past = ("Getting", "Got") if report.event else ("Earning", "Earned")
    if 0 < report.share < 1:
        return f"{present} {found}, on {traffic(report.share)}."
    return f"{past} {found}, while both ran; the policy now has {traffic(report.share)}."


def finding(report: Lift) -> str | None:
    """It claims a gain or a loss only if the whole interval is on that side of 0."""
    what = f" `{report.event}`" if report.event else ""
    if report.lift is not None and report.low is not None and report.high is not None:
        estimate, low, high, show = report.lift, report.low, report.high, percent
    elif (
        report.difference is not None
        and report.difference_low is not None
        and report.difference_high is not None
    ):
        # A ratio has no interval unless the baseline's mean is surely positive.
        estimate, low, high = report.difference, report.difference_low, report.difference_high
        show, what = amount, f"{what} for each unit"
    else:
        return None
    if low > 0:
        return f"{show(estimate)} more{what} than the baseline ({show(low)} to {show(high)})"
    if high < 0:
        return f"{show(-estimate)} less{what} than the baseline ({show(-high)} to {show(-low)})"
    either = f"between {show(abs(low))} less and {show(high)} more"
    return f"{either}{what} than the baseline, which is no clear difference"


def why_unknown(report: Lift) -> str:
    if report.warnings:
        cause = report.warnings[0].partition(". ")[0]
        return cause[0].lower() + cause[1:]
    if report.waiting > report.policy.compared + report.baseline.compared or (
        report.waiting and not report.until
    ):
        return "decisions are compared once all their rewards are in, or their windows have closed"
    if not (report.policy.decisions or report.baseline.decisions):
        return "no decision with a baseline has been counted"
    if report.share == 0:
        return "in shadow mode, the baseline has all of the traffic"
    if report.share == 1:
        return "the policy has all of the traffic, so there is no holdout to compare it with"
    return f"too few units have had rewards, with the policy on {traffic(report.share)}"


def notes(report: Lift) -> list[str]:
    said = [guardrail(event, each) for event, each in report.guardrails.items()]
    if report.units_needed and report.days_needed is not None:
        units = round(report.units_needed, 1 - int(math.log10(report.units_needed)))
        wait = duration(max(86_400 * report.days_needed, 120))
        said.insert(0, f"About {units:,} more units, or {wait} of this traffic, are likely to settle it.")
    return said


def guardrail(event: str, report: GuardrailReport) -> str:
    if report.change is None:
        found = f"The change in `{event}` is not known yet"
    else:
        way = f"{percent(abs(report.change))} {'above' if report.change > 0 else 'below'}"
        found = f"Over all traffic, `{event}` is {way} what the baseline would have had"
    return f"{found}, so its guardrail allows the policy {traffic(report.share)}."


def traffic(share: float) -> str:
    words = {0: "none", 0.5: "half", 1: "all"}.get(share) or f"{amount(100 * share)}%"
    return f"{'nearly all' if words == '100%' else words} of the traffic"


def percent(value: float) -> str:
    """Whole numbers, except that a small figure has tenths, and is not rounded to 0."""
    return f"{value:,.0%}" if value >= 0.02 or not value else f"{max(round(100 * value, 1), 0.1):g}%"


def amount(value: float) -> str:
    if abs(value) >= 999:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.3g} s"


def ago(time: float, now: float) -> str:
    return f"{duration(max(round(now - time), 1))} ago"
