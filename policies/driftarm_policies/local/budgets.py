"""An in-process bandit's budgets and caps. The service keeps the same in Redis."""

from collections.abc import Mapping, Sequence

from msgspec import field

from driftarm_policies.api.budgets import Budget, BudgetStatus, Conditions, too_many_budgets, unknown_budget
from driftarm_policies.api.limits import MAX_BUDGETS
from driftarm_policies.budgets.accounts import Account
from driftarm_policies.budgets.caps import Exposure
from driftarm_policies.budgets.eligibility import Eligibility, Ledger
from driftarm_policies.budgets.pacing import Outlook, Quote, Review, check_event, quote
from driftarm_policies.budgets.status import status
from driftarm_policies.budgets.traffic import REMEMBERED_HOURS, DailyPattern, hour_of
from driftarm_policies.join.delays import Delays
from driftarm_policies.join.record import Charge, Rules
from driftarm_policies.local.sticky import Expiring
from driftarm_policies.state import Stored


class Books(Stored):
    budgets: dict[str, Budget] = field(default_factory=dict)
    accounts: dict[str, Account] = field(default_factory=dict)
    reviews: dict[str, Review] = field(default_factory=dict)
    visits: dict[int, int] = field(default_factory=dict)
    exposures: dict[bytes, tuple[float, list[Exposure]]] = field(default_factory=dict)


class Budgets:
    def __init__(self, books: Books) -> None:
        self.books, self._exposures = books, Expiring(books.exposures)
        books.exposures = self._exposures.held
        self._pattern: DailyPattern | None = None
        self._quotes: dict[str, tuple[Quote, float]] = {}  # each with the time until which it holds

    def put(self, budgets: Sequence[Budget], rules: Rules) -> None:
        for budget in budgets:
            check_event(budget, rules)
        new = {budget.id: budget for budget in budgets}
        if len(self.books.budgets) + len(new.keys() - self.books.budgets) > MAX_BUDGETS:
            raise too_many_budgets()
        self.books.budgets |= new
        self._quotes.clear()

    def delete(self, budget_id: str) -> None:
        if budget_id not in self.books.budgets:
            raise unknown_budget(budget_id)
        for each in (self.books.budgets, self.books.accounts, self.books.reviews, self._quotes):
            each.pop(budget_id, None)

    def statuses(self, rules: Rules, delays: Delays, now: float) -> list[BudgetStatus]:
        outlook = Outlook(rules, delays, self._pattern_at(now))
        return [status(self._quote(id, outlook, now), outlook.pattern) for id in sorted(self.books.budgets)]

    def ledger(
        self,
        conditions: Mapping[str, Conditions],
        unit: bytes | None,
        rules: Rules,
        delays: Delays,
        now: float,
    ) -> Ledger:
        quotes: dict[str, Quote] = {}
        for each in conditions.values():
            if (budget_id := each.budget) and budget_id in self.books.budgets:
                known = self._quotes.get(budget_id)
                if not (known and known[0].review.time <= now < known[1] and known[0].rules is rules):
                    new = self._quote(budget_id, Outlook(rules, delays, self._pattern_at(now)), now)
                    known = self._quotes[budget_id] = new, _holds_until(new)
                quotes[budget_id] = known[0]
        return Ledger(conditions, now, quotes, (self._exposures.get(unit, now) or []) if unit else [])

    def erase(self, unit: bytes) -> int:
        """Returns how many exposures it had."""
        return len(self._exposures.held.pop(unit, (0, []))[1])

    def count_visit(self, ledger: Ledger) -> None:
        if ledger.quotes:
            visits, hour = self.books.visits, hour_of(ledger.now)
            if hour not in visits:
                visits = self.books.visits = {
                    h: n for h, n in visits.items() if h >= hour - REMEMBERED_HOURS - 1
                }
            visits[hour] = visits.get(hour, 0) + 1

    def commit(self, eligibility: Eligibility, unit: bytes | None) -> None:
        for use in eligibility.uses:
            quoted = eligibility.ledger.quotes[budget_id := use.charge.budget]
            assert quoted
            self.books.accounts.setdefault(budget_id, quoted.account).use(use, eligibility.ledger.now)
            self.books.reviews[budget_id] = quoted.review
            self._quotes.pop(budget_id, None)
        if unit and (exposures := eligibility.exposures).has_grown:
            self._exposures.put(unit, exposures.listed, exposures.ends)

    def settle(self, charge: Charge, amount: float, age: float) -> None:
        if account := self.books.accounts.get(charge.budget):
            account.settle(charge, amount, age)
            self._quotes.pop(charge.budget, None)

    def _quote(self, budget_id: str, outlook: Outlook, now: float) -> Quote:
        books = self.books
        return quote(
            books.budgets[budget_id],
            books.accounts.get(budget_id),
            books.reviews.get(budget_id),
            outlook,
            now,
        )

    def _pattern_at(self, now: float) -> DailyPattern:
        if not self._pattern or self._pattern.hour != hour_of(now):
            self._pattern = DailyPattern(self.books.visits, now)
        return self._pattern


def _holds_until(quoted: Quote) -> float:
    """Unless it is used first. What is held back is released as it ages."""
    now, cohorts = quoted.review.time, quoted.review.cohorts
    return min(now + (now - cohorts[-1][0]) / 8, quoted.good_until) if cohorts else quoted.good_until
