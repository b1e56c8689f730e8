import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import typer

from benchmarks.rollout import stock
from benchmarks.rollout.shop import RAMP, Shop

HOUR = 3_600
PLAIN = Shop(visits=30_000, looks=60, rate=0.05, units=None, season=0)
INTERVALS = {
    "New visitors, 5% of whom order": PLAIN,
    "Repeat visitors, and a ramp with the season": Shop(0.3, shares=RAMP),
    "The same, in long-tailed revenue": Shop(0.3, shares=RAMP, amounts=1.2),
    "The policy's visitors need 1.3 views, and the baseline's 2.3": Shop(-0.14, views=(1.3, 2.3)),
    "The policy's orders take an hour, and the baseline's eight": Shop(
        delays=(HOUR, 8 * HOUR), window=24 * HOUR, visits=18_000
    ),
    "The two agree for nine visitors in ten": Shop(0.05, agreement=0.9),
    "An event, since the time when its lift turned": Shop(
        -0.2, earlier_lift=0.5, event="signup", visits=14_400
    ),
}
CAP, CAPPED = 0.05, Shop(shares=(1,), limits={"max_loss": 0.05}, visits=20_000, looks=20)
LATENCY = replace(
    CAPPED,
    limits={"guardrails": {"seconds": {"max_rise": 0.2}}},
    event="seconds",
    rate=1,
    season=0,
    amounts=0.5,
)
LIMITS = {  # each with the change that it allows
    "A cap of 5%, and a lift of -50%": (replace(CAPPED, lift=-0.5), -CAP),
    "A lift of -90%": (replace(CAPPED, lift=-0.9), -CAP),
    "The same, with very uneven visitors": (replace(CAPPED, lift=-0.9, habits=2), -CAP),
    "The same, with only 200": (replace(CAPPED, lift=-0.9, units=200), -CAP),
    "Rewards of either sign, and a lift of -100%": (replace(CAPPED, lift=-0.5, rate=0.2, cost=0.1), -CAP),
    "Latency may rise by 20%, and the policy's is 50% more": (replace(LATENCY, lift=0.5), 0.2),
    "The policy's is three times as much": (replace(LATENCY, lift=2), 0.2),
    "Sign-ups may fall by 2%, and the policy has half as many": (
        replace(CAPPED, lift=-0.5, limits={"guardrails": {"signup": {"max_fall": 0.02}}}, event="signup"),
        -0.02,
    ),
}
STOCK_DAYS = 5


def misses(reports, truth):
    """Whether an interval ever missed it, and whether there was one at the end."""
    reports = list(reports)
    has_missed = any(each.low is not None and not each.low <= truth <= each.high for each in reports)
    return has_missed, reports[-1].low is not None


def shop_misses(shop, seed):
    return misses((look.report for look in shop.play(seed)), shop.lift)


def stock_misses(truth, seed):
    return misses((report for report, _ in stock.days(seed, stock.frozen(0.3), STOCK_DAYS)), truth)


def half_widths(shop, seed):
    """Of the difference, at each look."""
    return [(look.report.difference_high - look.report.difference_low) / 2 for look in shop.play(seed)]


def visits_until(shop, is_reached, seed):
    return next((look.visits for look in shop.play(seed) if is_reached(look.report)), math.inf)


def is_a_gain(report):
    return (report.low or 0) > 0


def is_half_open(report):
    return report.share >= 0.5


def allowance_used(shop, allowed, seed):
    """The most at any look, and at the last."""
    used = [look.change / allowed for look in shop.play(seed)]
    return max(used), used[-1]


def stock_allowance_used(seed):
    # The baseline alone sells out nearly every day, so what it would have earned is as good as known.
    earned = stock.margin(seed, {"rollout": {"max_loss": 0.02}}, STOCK_DAYS)
    used = (1 - earned / (STOCK_DAYS * stock.STOCK * stock.MARGINS["today"])) / 0.02
    return used, used


def print_intervals(over_runs):
    print("| Case | Runs in which it ever missed | Runs that ended with one |\n|---|--:|--:|")
    truth = stock.margin(0, stock.frozen(1), 100) / stock.margin(0, stock.frozen(0), 100) - 1
    cases = {title: partial(shop_misses, shop) for title, shop in INTERVALS.items()}
    for title, case in (cases | {"Both groups sell from one stock": partial(stock_misses, truth)}).items():
        print(f"| {title} | {' | '.join(map(str, over_runs(case).sum(axis=0)))} |", flush=True)


def print_widths(over_runs):
    staged = over_runs(partial(half_widths, replace(PLAIN, visits=60_000, looks=2, shares=(0.5, 0.99))))
    agreeing = over_runs(partial(half_widths, replace(PLAIN, looks=1, agreement=0.9)))
    (even, later) = np.median(staged, axis=0)
    error = math.sqrt(4 * PLAIN.rate * (1 - PLAIN.rate) / PLAIN.visits)
    found = over_runs(partial(visits_until, replace(PLAIN, lift=0.1, visits=150_000, looks=150), is_a_gain))
    print("| At 5% conversion and an even split | Median |\n|---|--:|")
    print(f"| The half-width at 30,000 visitors, in standard errors of a plain test | {even / error:.2f} |")
    print(f"| Its ratio to that, after as many more at a share of 0.99 | {later / even:.2f} |")
    print(
        f"| Its ratio to that, if the two agree for nine visitors in ten | {np.median(agreeing) / even:.2f} |"
    )
    enough = np.quantile(found, 0.8, method="higher")
    print(f"| Visitors by which four runs in five have found a lift of 10% | {enough:,.0f} |")


def print_limits(over_runs):
    print("| Case | Runs in which it was ever broken | Median share of it used |\n|---|--:|--:|")
    cases = {title: partial(allowance_used, *case) for title, case in LIMITS.items()}
    for title, case in (cases | {"A cap of 2%, and one stock": stock_allowance_used}).items():
        most, last = over_runs(case).T
        print(f"| {title} | {np.sum(most > 1)} | {np.median(last):.2f} |", flush=True)
    opened = over_runs(partial(visits_until, replace(CAPPED, lift=1.5, looks=80), is_half_open))
    print(f"\nWith a lift of 150%, the cap allows half after a median of {np.median(opened):,.0f} visits.")


TABLES = {"intervals": print_intervals, "widths": print_widths, "limits": print_limits}


def main(
    tables: Annotated[list[str] | None, typer.Argument()] = None,
    runs: Annotated[int, typer.Option(min=1)] = 200,
):
    with ProcessPoolExecutor() as pool:
        for table in tables or TABLES:
            print(f"\nOver {runs} runs:\n")
            TABLES[table](lambda case: np.array(list(pool.map(case, range(runs)))))


if __name__ == "__main__":
    typer.run(main)
