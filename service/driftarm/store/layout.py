"""The format of a bandit in Redis, and the migration to it.

The number is the `format` field of the bandit's meta hash. A release learns only from a bandit whose number
it knows, so the number must rise before anything is written that an earlier release would misread. It is
separate from the versions of the snapshot, the ticket and the backup file.

    1   The snapshot and every ticket are in their format 1.
    2   The keys are the same. The snapshot and each ticket are in their format 1 or 2.
"""

from secrets import token_hex

from driftarm.errors import Unavailable
from driftarm.store.connection import Connection

LAYOUT_FORMAT = 2


class Unreadable(Unavailable):
    """This release cannot read the bandit. Its data is left as it is, for a release that can."""

    code = "unknown_format"

    def __init__(self, bandit: str, reason: object) -> None:
        super().__init__(f"The bandit {bandit!r} cannot be read. {reason}")


async def migrate(connection: Connection, bandit: str) -> None:
    """Raise a bandit of format 1 to format 2, in one step. Any other bandit is left alone."""
    await connection.run_on_bandit("migrate", bandit, token_hex(8), token_hex(8))
