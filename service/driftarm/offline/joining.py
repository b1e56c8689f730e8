"""An export's own join. It keeps each decision until its reward comes, however soon the log trims it."""

import sqlite3
from pathlib import Path

import msgspec

from driftarm.log.cursors import OFFSETS, Place, read_cursor
from driftarm.log.pages import EntryPage, LogEntry
from driftarm.runtime.errors import CommandError
from driftarm_policies.offers.logged import LoggedDecision

SPARE_SECONDS = 3_600  # a decision is kept for two windows and this, in case its learner is late

_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS log (id TEXT, kept_from INTEGER);
    CREATE TABLE IF NOT EXISTS decisions (place INTEGER PRIMARY KEY, expires REAL, slots INTEGER, entry BLOB);
    CREATE INDEX IF NOT EXISTS by_expiry ON decisions (expires);
"""


class OpenDecisions:
    """A page's decisions are stored before the export's cursor moves on, and forgotten only afterwards."""

    def __init__(self, path: Path | None, cursor: str | None) -> None:
        """With no path, they are kept in a temporary file."""
        try:
            self._database = sqlite3.connect(path or "")
            self._database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise CommandError(f"{path} cannot be used: {error}. Delete it, and run this again.") from None
        # For each partition, its log and the offset from which its decisions have been kept.
        self._kept = [Place(*row) for row in self._database.execute("SELECT * FROM log ORDER BY rowid")]
        self._follow(read_cursor(cursor))

    @property
    def kept_from(self) -> str:
        return ".".join([str(place.offset) for place in self._kept]) or "0"

    def close(self) -> None:
        self._database.close()

    def join(self, page: EntryPage) -> list[LoggedDecision]:
        """Those of the page's rewards whose decisions are known."""
        self._follow([Place(place.log_id, 0) for place in read_cursor(page.next)])
        lasts = 2 * page.window_seconds + SPARE_SECONDS
        rows = [
            (place, entry.time + lasts, len(entry.draw.actions), msgspec.json.encode(entry))
            for place, entry in page.decisions.items()
        ]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?)", rows)
        found = ((page.decisions.get(reward.of) or self._find(reward.of), reward) for reward in page.rewards)
        return [reward.joined_to(entry) for entry, reward in found if entry]

    def forget(self, page: EntryPage) -> None:
        """The decisions that this page has finished, and those that can have no more rewards."""
        places = [(reward.of,) for reward in page.rewards]
        latest = max((entry.time for entry in page.decisions.values()), default=0)
        with self._database:
            self._database.executemany("UPDATE decisions SET slots = slots - 1 WHERE place = ?", places)
            self._database.executemany("DELETE FROM decisions WHERE place = ? AND slots <= 0", places)
            expired = self._database.execute(
                "SELECT max(place) FROM decisions INDEXED BY by_expiry WHERE expires < ? GROUP BY place / ?",
                (latest, OFFSETS),
            ).fetchall()
            for [last] in expired:  # should a reward come for one after all, the log may still have it
                log_id, offset = self._kept[last // OFFSETS]
                self._kept[last // OFFSETS] = Place(log_id, max(offset, last % OFFSETS + 1))
            if expired:
                self._store_kept()
                self._database.execute("DELETE FROM decisions WHERE expires < ?", (latest,))

    def _find(self, place: int) -> LogEntry | None:
        row = self._database.execute("SELECT entry FROM decisions WHERE place = ?", (place,)).fetchone()
        return msgspec.json.decode(row[0], type=LogEntry) if row else None

    def _follow(self, starts: list[Place]) -> None:
        """Begin again at its start in each partition whose log is not the one that was kept."""
        ids = [place.log_id for place in starts]
        if ids == [place.log_id for place in self._kept]:
            return
        with self._database:
            for number, place in enumerate(self._kept):
                if ids[number : number + 1] == [place.log_id]:
                    starts[number] = place
                else:
                    span = number * OFFSETS, (number + 1) * OFFSETS
                    self._database.execute("DELETE FROM decisions WHERE place >= ? AND place < ?", span)
            self._kept = starts
            self._store_kept()

    def _store_kept(self) -> None:
        self._database.execute("DELETE FROM log")
        self._database.executemany("INSERT INTO log VALUES (?, ?)", self._kept)
