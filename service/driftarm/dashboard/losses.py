"""What the dashboard says once Redis has come back without its bandits."""

from driftarm.audit.trail import some_of
from driftarm.bandits.registry import Loss, Registry
from driftarm.dashboard.schema import State
from driftarm.dashboard.verdict import ago
from driftarm.redis.connection import Connection
from driftarm.runtime.names import ALLOWED_BANDITS
from driftarm_policies.api.errors import NotFound

REMEDY = "Run `driftarm restore FILE --replace` on the latest backup"


async def loss_states(connection: Connection, now: float) -> list[State]:
    """It stays when all are back, since a caller that creates its bandit would hide that it was lost."""
    allowed = ALLOWED_BANDITS.get()
    losses = [each for each in await Registry(connection).losses() if allowed is None or each.name in allowed]
    if not losses:
        return []
    missing, back = ([each for each in losses if each.is_missing == wanted] for wanted in (True, False))
    cause = f"Redis came back without its data {ago(max(each.time for each in losses), now)}. "
    if missing:
        cause += f"Still missing, so that callers get 404: {_named(missing)}. "
    if back:
        cause += f"Back, but with nothing from before unless you have restored them: {_named(back)}. "
    cause += f"{REMEDY} of each, and find out why Redis kept nothing."
    return [State("data_lost", "error" if missing else "warning", "Data was lost", cause)]


async def refuse_if_lost(connection: Connection, name: str) -> None:
    """The usual advice for an unknown bandit is to create it, which would start it from nothing."""
    if any(each.name == name and each.is_missing for each in await Registry(connection).losses()):
        raise NotFound(f"“{name}” was lost when Redis came back empty. {REMEDY}.", code="unknown_bandit")


def _named(losses: list[Loss]) -> str:
    return some_of([f"“{each.name}”" for each in losses])
