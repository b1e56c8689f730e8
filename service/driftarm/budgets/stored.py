"""Putting, deleting and listing a bandit's budgets."""

from collections.abc import AsyncIterator, Sequence
from secrets import token_hex

from msgspec import Struct
from msgspec.msgpack import Decoder, encode

from driftarm.bandits.partition import run_on_partition
from driftarm.redis.connection import Connection
from driftarm.redis.keys import PARTITION
from driftarm.redis.scripts import Script, pairs
from driftarm.runtime.yielding import yielding
from driftarm_policies.api.budgets import Budget, BudgetStatus, too_many_budgets, unknown_budget
from driftarm_policies.api.limits import MAX_BUDGETS
from driftarm_policies.budgets.accounts import Account
from driftarm_policies.budgets.pacing import Outlook, Quote, Review, check_event, quote
from driftarm_policies.budgets.status import status
from driftarm_policies.budgets.traffic import DailyPattern
from driftarm_policies.join.delays import Delays
from driftarm_policies.join.record import Rules

PUT, DELETE = Script("budgets/put", PARTITION), Script("budgets/delete", PARTITION)
LIST = Script("budgets/list", PARTITION)

load_budget = Decoder(Budget).decode
load_account = Decoder(Account).decode
load_review = Decoder(Review).decode


class BudgetsStored(Struct):
    """How many budgets the bandit now has."""

    stored: int


class BudgetList(Struct):
    """All the bandit's budgets, in the order of their ids."""

    budgets: list[BudgetStatus]


async def put_budgets(
    connection: Connection, bandit: str, budgets: Sequence[Budget], rules: Rules
) -> BudgetsStored:
    for budget in budgets:
        check_event(budget, rules)
    packed = [each for budget in budgets for each in (budget.id.encode(), encode(budget))]
    if (
        count := await run_on_partition(connection, bandit, PUT, MAX_BUDGETS, token_hex(8), *packed)
    ) == b"full":
        raise too_many_budgets()
    return BudgetsStored(count)


async def delete_budget(connection: Connection, bandit: str, budget_id: str) -> None:
    if not await run_on_partition(connection, bandit, DELETE, budget_id, token_hex(8)):
        raise unknown_budget(budget_id)


async def list_budgets(connection: Connection, bandit: str, rules: Rules, delays: Delays) -> BudgetList:
    found = {
        each.budget.id: status(each, pattern)
        async for each, pattern in quotes(connection, bandit, rules, delays)
    }
    return BudgetList([found[budget_id] for budget_id in sorted(found)])


async def quotes(
    connection: Connection, bandit: str, rules: Rules, delays: Delays
) -> AsyncIterator[tuple[Quote, DailyPattern]]:
    """Of every budget, in no order. One may come twice."""
    cursor, outlook = b"0", None
    while True:
        now, cursor, entries, visits = await run_on_partition(connection, bandit, LIST, cursor)
        outlook = outlook or Outlook(rules, delays, read_pattern(visits, now / 1e6))
        async for entry in yielding(entries):
            yield read_quote(entry, outlook, now / 1e6), outlook.pattern
        if cursor == b"0":
            return


def read_quote(entry: Sequence[bytes], outlook: Outlook, now: float) -> Quote:
    budget, account, review = entry
    known = load_account(account) if account else None, load_review(review) if review else None
    return quote(load_budget(budget), *known, outlook, now)


def read_pattern(visits: Sequence[bytes], now: float) -> DailyPattern:
    return DailyPattern({int(hour): int(count) for hour, count in pairs(visits).items()}, now)
