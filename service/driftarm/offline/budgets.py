"""Reading a file of budgets."""

from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from driftarm.offline.delimited import plain
from driftarm.offline.items import ItemFile, Layout, Row
from driftarm_policies.api.budgets import Budget, Period
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_BUDGETS
from driftarm_policies.api.messages import from_python

FIELDS = [name for name in Budget.__struct_fields__ if name != "id"]
_CHOICES = {"period": get_args(Period), "charge": ("reward", "decision")}


class BudgetFile(ItemFile[Budget]):
    """An unknown column is refused, since a mistyped `period` would quietly turn pacing off."""

    noun = "budgets"

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path, layout, fields=FIELDS, text=[name for name in FIELDS if name != "amount"])

    def _item(self, fields: Row, others: Row) -> Budget:
        for name in others:
            raise InvalidInput(
                f"A budget has no {name!r}. Name that column one of {', '.join(FIELDS)}, "
                f"or pass --drop {name!r}."
            )
        for name, choices in _CHOICES.items():
            if name in fields:
                if (word := plain(str(fields[name]))) not in choices:
                    raise InvalidInput(f"`{name}` is {fields[name]!r}, not one of {', '.join(choices)}.")
                fields[name] = word
        budget = from_python({"timezone": self._zone.key} | fields | {"ends": None}, Budget)
        return replace(budget, **self._read_times(fields, ZoneInfo(budget.timezone)))

    def _check_room(self, count: int, size: int) -> None:
        if count > MAX_BUDGETS:
            raise InvalidInput(f"A bandit holds at most {MAX_BUDGETS:,} budgets.")
