"""Reading a file of actions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from driftarm.offline.delimited import plain
from driftarm.offline.items import TIMES, ItemFile, Layout, Row, parsed
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_CATALOGUE_ACTIONS, MAX_CATALOGUE_BYTES, MAX_TEXT_LENGTH
from driftarm_policies.api.messages import Action, from_python
from driftarm_policies.offers.catalogue import catalogue_full, pack_action

CONDITIONS = ("budget", "spend", *TIMES, "cap", "cap_count", "cap_seconds")


class ActionFile(ItemFile[Action]):
    """Columns other than the id, `payoff` and the conditions are features, as is all that `features` has."""

    noun = "actions"

    def __init__(self, path: Path, layout: Layout, features: Sequence[str] = ()) -> None:
        """The columns in `features` are features whatever their names."""
        kept = {*map(plain, features)}
        fields = [name for name in ("payoff", *CONDITIONS) if plain(name) not in kept]
        super().__init__(path, layout, fields=[*fields, "features"], text=("budget", *TIMES))
        self.budgets: set[str] = set()  # those that the rows read so far draw on
        self._cut: dict[str, None] = {}  # the columns in which text was too long

    def doubts(self) -> Iterator[str]:
        yield from super().doubts()
        for name in self._cut:
            yield f"Text in the column {name!r} was cut to {MAX_TEXT_LENGTH:,} characters."

    def _item(self, fields: Row, others: Row) -> Action:
        conditions = self._conditions({name: fields.pop(name) for name in CONDITIONS if name in fields})
        for name, value in others.items():
            # A feed's descriptions run longer than a request's may, and only their first words are learned.
            if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
                others[name], self._cut[name] = value[:MAX_TEXT_LENGTH], None
        given = parsed(fields.get("features", {}))
        if isinstance(given, dict):
            fields["features"] = given | others or None
        else:  # a list alone is a vector; beside other columns it is one more feature
            fields["features"] = (
                given if isinstance(given, list) and not others else {"features": given} | others
            )
        action = from_python(fields | conditions, Action)
        if action.budget:
            self.budgets.add(action.budget)
        return action

    def _conditions(self, cells: Row) -> Row:
        if "spend" in cells and "budget" not in cells:
            raise InvalidInput(f"It has a `spend`, but no `budget` to draw it from. {if_feature('spend')}")
        drawn = {name: cells[name] for name in ("budget", "spend") if name in cells}
        return drawn | self._read_times(cells, self._zone) | {"cap": _cap(cells)}

    def _size(self, item: Action) -> int:
        return len(pack_action(item, "action"))

    def _check_room(self, count: int, size: int) -> None:
        if count > MAX_CATALOGUE_ACTIONS or size > MAX_CATALOGUE_BYTES:
            raise catalogue_full()


def if_feature(column: str) -> str:
    return f"If that column is a feature, pass --feature {column}."


def _cap(cells: Row) -> dict[str, Any] | None:
    flat = {part: cells[name] for part in ("count", "seconds") if (name := f"cap_{part}") in cells}
    if flat and "cap" in cells:
        raise InvalidInput("Give either `cap`, or `cap_count` and `cap_seconds`.")
    if len(flat) == 1:
        raise InvalidInput("A cap needs both `cap_count` and `cap_seconds`.")
    if not isinstance(cap := parsed(cells.get("cap", flat)), dict):
        raise InvalidInput(
            f'`cap` is {cap!r}. Write it as {{"count": 3, "seconds": 86400}}, or in the columns `cap_count` '
            f"and `cap_seconds`. {if_feature('cap')}"
        )
    # A table's numbers are all floats, and Parquet may write no cap as one whose parts are null.
    cap = {part: value for part, value in cap.items() if value is not None}
    if isinstance(count := cap.get("count"), float) and count.is_integer():
        cap["count"] = int(count)
    return cap or None
