"""The times at which actions and budgets start and end, which have a zone and may stand for a whole day."""

from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from driftarm.offline.dates import DateOrder, Orders, readings
from driftarm_policies.api.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


class Times:
    """All the times of one file, which share an order."""

    def __init__(self, texts: Iterable[str], order: DateOrder | None) -> None:
        self._orders = Orders(order)
        for text in texts:
            self._orders.see(text, readings(text))
        self.midnight: str | None = None  # the first end at 00:00, as spreadsheets save a date

    def read(self, column: str, value: object, zone: ZoneInfo, *, is_end: bool) -> datetime:
        """A time that names no zone is in `zone`. An end with only a date comes when that day is over."""
        if not isinstance(value, str) or not (found := readings(value)):
            raise InvalidInput(
                f"`{column}` is {value!r}, which cannot be read as a date. Write it as 2027-01-31, "
                "2027-01-31 14:30 or 2027-01-31T14:30:00+01:00."
            )
        moment = self._orders.choose(column, value, found)
        if is_end and ":" in value and moment.time() == time.min and not moment.tzinfo:
            self.midnight = self.midnight or value
        try:
            moment += timedelta(days=is_end and ":" not in value)
            return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
        except OverflowError:  # databases write 9999-12-31 for never
            return _LATEST if moment.year > _EPOCH.year else _EPOCH
