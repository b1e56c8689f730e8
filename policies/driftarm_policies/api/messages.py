"""The schema of each request and reply. Parsing and the OpenAPI description both come from here."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Generic, Literal, Self, TypeVar, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct

from driftarm_policies.api.action_sets import ActionSet
from driftarm_policies.api.budgets import Conditions, Ineligible
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.explanations import Explanation
from driftarm_policies.api.limits import (
    MAX_ACTIONS,
    MAX_ACTIONS_PUT,
    MAX_EXPERTS,
    MAX_SLOTS,
    MAX_VALUES,
    MAX_VECTOR_LENGTH,
)
from driftarm_policies.api.values import ActionValue, Amount, Id, Number, Share, Vector
from driftarm_values import to_plain

DEFAULT_BANDIT = "default"

Receipt = Literal["accepted", "duplicate"]
Group = Literal["policy", "baseline"]


class Action(Conditions, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One thing that could be done. `features` is an object of named features, or a vector."""

    id: Id
    features: dict[str, Any] | Vector | None = None
    payoff: Amount | None = None


class Slot(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One place on a page. `exclude` has the ids of the actions that may not go there."""

    id: Id
    features: dict[str, Any] | None = None
    exclude: Annotated[list[Id], Meta(max_length=MAX_ACTIONS)] = []


Item = TypeVar("Item")


class PutActions(Struct, Generic[Item], forbid_unknown_fields=True):
    """Actions to store. Each replaces the whole of any stored action with its id."""

    actions: Annotated[list[Item], Meta(max_length=MAX_ACTIONS_PUT)]


class Question(Struct, kw_only=True, omit_defaults=True):
    """One round's feasible actions, and what is known of them. A bare id names a stored action."""

    context: dict[str, Any] | None = None
    actions: Annotated[Sequence[Id | Action], Meta(min_length=1, max_length=MAX_ACTIONS)] | None = None
    action_set: ActionSet | None = None
    payoff: Literal["action"] | None = None
    advice: Annotated[dict[str, Id | dict[str, Share]], Meta(max_length=MAX_EXPERTS)] | None = None
    slots: (
        Annotated[int, Meta(ge=1, le=MAX_SLOTS)]
        | Annotated[list[Slot], Meta(min_length=1, max_length=MAX_SLOTS)]
        | None
    ) = None
    baseline: (
        Id | Number | Annotated[list[Id | Number], Meta(min_length=1, max_length=MAX_VECTOR_LENGTH)] | None
    ) = None


class DecideRequest(Question, forbid_unknown_fields=True, kw_only=True):
    """One round's feasible actions. Sending the same `id` and body again gives the same decision."""

    bandit: Id = DEFAULT_BANDIT
    id: Id | None = None
    deferred: bool = False
    unit: Id | int | None = None
    sticky: Id | int | None = None
    explain: bool = False


class RewardRequest(Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """The outcome of decision `id`; higher is better. `action` names what was really shown.

    With `unit` or `sticky` in place of `id`, it goes to that key's latest open decision, and with `action`,
    to the latest that chose it. In a decision with slots, name one by its id in `slot`, or else by its
    `action`.
    """

    bandit: Id = DEFAULT_BANDIT
    id: Id | None = None
    unit: Id | int | None = None
    sticky: Id | int | None = None
    event: Id | None = None
    reward: Number
    reward_id: Id | None = None
    action: Id | Number | Vector | None = None
    slot: Id | int | None = None

    def __post_init__(self) -> None:
        if (self.id, self.unit, self.sticky).count(None) != 2:
            raise ValueError("A reward needs exactly one of `id`, `unit` and `sticky`, to name its decision")


class ActivateRequest(Struct, forbid_unknown_fields=True, kw_only=True):
    """Says that the action of the deferred decision `id` was shown."""

    bandit: Id = DEFAULT_BANDIT
    id: Id


class CancelRequest(Struct, forbid_unknown_fields=True, kw_only=True):
    """Says that the decision `id` was never used, so that nothing is to be learned from it."""

    bandit: Id = DEFAULT_BANDIT
    id: Id


class SlotDecision(Struct, frozen=True, gc=False):
    """Its `probability` is conditional on the slots before it. With nothing eligible, `action` is null."""

    id: str
    action: str | None
    probability: float


class Decision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The action to take. `probabilities` follows the request's `actions`, or else `support`.

    If no action is eligible, `action` is null and nothing is recorded. `ineligible` says why, for each.
    """

    id: str
    action: ActionValue | None
    probability: float
    probabilities: list[float]
    version: int
    recorded: bool
    support: list[float | list[float]] | None = None
    group: Group | None = None
    slots: list[SlotDecision] | None = None
    ineligible: dict[str, Ineligible] | None = None
    explanation: Explanation | None = None

    @classmethod
    def of_nothing(cls, id: str, version: int, **others: Any) -> Self:
        fields: dict[str, Any] = {"action": None, "probability": 0.0, "probabilities": [], **others}
        return cls(id=id, version=version, recorded=False, **fields)


class Acknowledgement(Struct, frozen=True, omit_defaults=True):
    """`accepted`: stored. `duplicate`: a retry, which changed nothing. A reward by key is told its `id`."""

    status: Receipt
    id: str | None = None


class EventTotal(Struct):
    """The decisions that have had an event, and the sum of its rewards before their `worth`."""

    decisions: int = 0
    total: float = 0.0


class Standing(Struct, frozen=True):
    """How much an expert is followed, and whether it is still in the running."""

    weight: float
    survives: bool = True


class Stats(Struct, kw_only=True):
    """Totals since the bandit was created or reset, except `pending`, which is the learner's backlog."""

    decisions: int = 0
    rewards: int = 0
    learned: int = 0
    reward_sum: float = 0.0
    pending: int = 0
    set_aside: int = 0
    skipped_zeros: int = 0
    restarts: int = 0
    estimated_regret: float = 0.0
    experts: dict[str, Standing] | None = None
    events: dict[str, EventTotal] = {}


Message = TypeVar("Message")


def from_json(body: bytes | msgspec.Raw, schema: type[Message]) -> Message:
    # Each list takes 20 times its size once parsed. Items that stay raw are checked when their turn comes.
    if len(body) > 2 * MAX_VALUES and msgspec.Raw not in get_args(schema):
        _check_containers(bytes(body))
    try:
        return msgspec.json.decode(body, type=schema)
    except msgspec.ValidationError as error:
        raise InvalidInput(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f"The body is not valid JSON ({error}). Send one UTF-8 object, with no NaN or Infinity."
        ) from None


def _check_containers(body: bytes) -> None:
    """Counts the brackets outside text, since msgspec cannot limit or count lists without making them.

    A plain count would refuse valid text that has many brackets. Removing the texts with a regular
    expression takes ten times as long as this on 8 MiB of short ones, while other requests wait.
    """
    if body.count(b"[") + body.count(b"{") <= MAX_VALUES:
        return
    codes = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    is_text = np.logical_xor.accumulate(codes == ord('"'))
    if np.count_nonzero(((codes == ord("[")) | (codes == ord("{"))) & ~is_text) > MAX_VALUES:
        raise InvalidInput(f"The body has more than {MAX_VALUES:,} lists and objects. Send fewer.")


def from_python(fields: dict[str, Any], schema: type[Message]) -> Message:
    """Check keyword arguments as `from_json` checks a body, once `to_plain` has converted their values."""
    try:
        return msgspec.msgpack.decode(_packed(fields), type=schema)
    except (ValueError, OverflowError, RecursionError) as error:
        raise InvalidInput(str(error)) from None


def _packed(fields: dict[str, Any]) -> bytes:
    """Most requests are plain already, which msgspec can show several times faster than `to_plain` can."""
    with suppress(TypeError):
        if msgspec.to_builtins(fields) == fields and not _NAN.search(packed := _encoder.encode(fields)):
            return packed
    return _encoder.encode(to_plain(fields))


def _refuse(value: object) -> None:
    raise InvalidInput(f"A {type(value).__name__} cannot be sent. Use numbers, text, lists and dicts.")


_NAN = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")  # how MessagePack begins one; a false match costs only time
_encoder = msgspec.msgpack.Encoder(enc_hook=_refuse)
