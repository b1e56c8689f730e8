"""The joined log: reading it out, and handing the learner decisions that were logged elsewhere."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain

import msgspec
from msgspec import Struct

from driftarm.store.connection import Connection
from driftarm.store.join import Outcome
from driftarm_policies.engine.deciding import Draw
from driftarm_policies.protocol.logged import LoggedDecision
from driftarm_policies.protocol.messages import DecideRequest

CURSOR_PATTERN = "[0-9a-f]{16}-[0-9]{1,15}"

_EPOCH = datetime.fromtimestamp(0, UTC)
_ARRAY_OF_THREE = b"\x93"  # the MessagePack header for the three values that the script concatenates


class LogPage(Struct):
    """Learned decisions, in the order of their outcomes. Pass `next` as `after` to go on.

    `outrun` says that entries after the cursor were trimmed, or reset, before they could be read. `orphans`
    counts the outcomes here that are left out because their decisions had been trimmed.
    """

    decisions: list[LoggedDecision]
    next: str
    end: str
    outrun: bool
    orphans: int


async def read_log(connection: Connection, bandit: str, after: str | None) -> LogPage:
    asked, _, offset = (after or "-0").partition("-")
    stored, cursor, end, trimmed, orphans, joined = await connection.run_on_bandit(
        "read_log", bandit, asked, offset
    )
    generation = stored.decode()
    outrun = trimmed > 0 or asked not in ("", generation)
    decisions = [_joined(*parts) for parts in joined]
    return LogPage(decisions, f"{generation}-{cursor}", f"{generation}-{end}", outrun, orphans)


def _joined(decision: bytes, body: bytes, reward: bytes) -> LoggedDecision:
    time, decision_id, draw = msgspec.msgpack.decode(_ARRAY_OF_THREE + decision, type=tuple[int, str, Draw])
    request = msgspec.json.decode(body, type=DecideRequest)
    return LoggedDecision(
        time=_EPOCH + timedelta(microseconds=time),
        id=decision_id,
        context=request.context,
        actions=request.actions,
        action_set=request.action_set,
        payoff=request.payoff,
        advice=request.advice,
        action=draw.action,
        probability=draw.probability,
        probabilities=draw.probabilities,
        support=draw.support,
        reward=msgspec.msgpack.decode(reward, type=float),
        version=draw.version,
    )


async def import_tickets(
    connection: Connection,
    bandit: str,
    tickets: Sequence[tuple[bytes, float]],
    *,
    batch_id: str,
    revision: str,
    vector_length: int,
    max_backlog: int,
) -> Outcome:
    packed = chain.from_iterable((ticket, msgspec.msgpack.encode(reward)) for ticket, reward in tickets)
    code, *detail = await connection.run_on_bandit(
        "import", bandit, revision, batch_id, max_backlog, vector_length, *packed
    )
    return Outcome(code.decode(), *detail)


async def imported_batch_ids(connection: Connection, bandit: str) -> list[str]:
    return [batch_id.decode() for batch_id in await connection.run_on_bandit("read_imports", bandit)]
