"""What the two clients share: what a call sends, and what it makes of a failure."""

import json
import logging
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, SupportsFloat, TypedDict
from urllib.parse import quote, urlencode
from uuid import uuid4

import httpx

from driftarm.client.cancelling import Canceller
from driftarm.client.errors import Refused, Unreachable
from driftarm.client.replies import Action, Decision, SlotDecision, read_decision
from driftarm_values import to_plain, to_reward

ACTIONS_A_CALL = 50  # so that a body fits, even with the longest embeddings
BUDGETS_A_CALL = 1_000
_FAULTS_OF_THE_REQUEST = {400, 401, 403, 409, 413, 422}
_WARNING_SECONDS = 30
_MAX_UNRECORDED = 10_000
_BULKY = ("context", "actions", "action_set", "advice")  # converted only if `encoded` finds the need

log = logging.getLogger("driftarm.client")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class DecideFields(TypedDict, total=False):
    actions: Sequence[str | Mapping[str, Any]]
    action_set: Mapping[str, Any]
    context: Mapping[str, Any]
    payoff: Literal["action"]
    advice: Mapping[str, str | Mapping[str, float]]
    id: str
    deferred: bool
    slots: int | Sequence[Mapping[str, Any]] | None
    baseline: Action | Sequence[str] | None
    unit: str | int | None
    sticky: str | int | None
    explain: bool


class RewardFields(TypedDict, total=False):
    event: str | None
    unit: str | int | None
    sticky: str | int | None
    reward_id: str | None
    action: Action | None
    slot: str | int | None


class Calls:
    """Ids are made here, before the first try, so that a retry counts once."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        bandit: str = "default",
        key: str | None = None,
        timeout: float = 1.0,
        retries: int = 2,
    ) -> None:
        """`timeout` is in seconds, for each try."""
        self._bandit, self._may_warn_at = bandit, 0.0
        self._unrecorded: OrderedDict[str | None, Decision] = OrderedDict()
        self._pauses = [0.0, *(min(0.05 * 2**retry, 2) for retry in range(retries))]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._open(base_url=url, timeout=timeout, headers=headers | {"Content-Type": "application/json"})
        self._canceller = Canceller(bandit, base_url=url, timeout=timeout, headers=headers)

    def _open(self, **options: Any) -> None:
        raise NotImplementedError

    def _actions_path(self) -> str:
        return f"/bandits/{quoted(self._bandit)}/actions"

    def _budgets_path(self) -> str:
        return f"/bandits/{quoted(self._bandit)}/budgets"

    def _lift_path(self, event: str | None, since: datetime | str | None) -> str:
        given = {"event": event, "since": since.isoformat() if isinstance(since, datetime) else since}
        query = urlencode({name: value for name, value in given.items() if value is not None})
        return f"/bandits/{quoted(self._bandit)}/lift?{query}".removesuffix("?")

    def _question(self, given: DecideFields, fallback: Action | Sequence[str] | None) -> dict[str, Any]:
        body: dict[str, Any] = {
            name: value if name in _BULKY else to_plain(value) for name, value in given.items()
        }
        body |= {"bandit": self._bandit, "id": body.get("id") or uuid4().hex}
        if body.get("slots") and fallback is not None:
            _filled(body["slots"], to_plain(fallback))  # so that a mistake shows now, and not in an outage
        self._canceller.spare(body["id"])
        return body

    def _answer(self, body: dict[str, Any]) -> Decision:
        decision = read_decision(body)
        self._unrecorded.pop(decision.id, None)
        if not decision.recorded:
            self._unrecorded[decision.id] = decision
            if len(self._unrecorded) > _MAX_UNRECORDED:
                self._unrecorded.popitem(last=False)
        return decision

    def _fall_back(
        self, body: dict[str, Any], fallback: Action | Sequence[str] | None, failure: Refused | Unreachable
    ) -> Decision:
        action: Any = body.get("baseline") if fallback is None else to_plain(fallback)
        if action is None or (isinstance(failure, Refused) and _is_fault_of_the_request(failure)):
            raise failure
        slots = _filled(body["slots"], action) if body.get("slots") else None
        if not body.get("deferred"):
            self._canceller.add(body["id"])
        if time.monotonic() >= self._may_warn_at:
            self._may_warn_at = time.monotonic() + _WARNING_SECONDS
            log.warning("Using the fallback action for the bandit %r: %s", self._bandit, failure)
        return Decision(
            id=body["id"],
            action=slots[0].action if slots else action,
            slots=slots,
            is_fallback=True,
            fallback_reason=str(failure),
        )

    def _outcome(self, id: str | None, reward: SupportsFloat | None, given: RewardFields) -> dict[str, Any]:
        fields: dict[str, Any] = to_plain({**given, "id": id, "reward": to_reward(reward)})
        if fields.get("action") is None and (decision := self._unrecorded.get(fields["id"])):
            # Redis may hold another action under its id, from an earlier try.
            shown = {slot.id: slot.action for slot in decision.slots or ()}
            fields["action"] = shown.get(str(fields.get("slot"))) if shown else decision.action
        return fields | {"bandit": self._bandit, "reward_id": fields.get("reward_id") or uuid4().hex}


def _is_fault_of_the_request(refusal: Refused) -> bool:
    """Every action that it names may have just been deleted."""
    return refusal.status in _FAULTS_OF_THE_REQUEST and refusal.code != "not_stored"


def _filled(slots: int | Sequence[Mapping[str, Any]], actions: Any) -> list[SlotDecision]:
    ids = range(slots) if isinstance(slots, int) else [slot.get("id") for slot in slots]
    if not isinstance(actions, list | tuple) or len(actions) != len(ids):
        raise ValueError(
            f"With `slots`, a `fallback` or `baseline` must be a list of {len(ids)} ids: one for each."
        )
    return [SlotDecision(id=str(id), action=action) for id, action in zip(ids, actions, strict=True)]


def encoded(body: dict[str, Any] | None) -> bytes | None:
    """Most bodies are plain already, and the encoder refuses any that is not."""
    if body is None:
        return None
    try:
        return _encode(body).encode()
    except (TypeError, ValueError):
        return _encode(to_plain(body)).encode()


def quoted(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")  # or an id of ".." would name the bandit itself


def unreachable(cause: httpx.HTTPError, sent: Mapping[str, Any]) -> Unreachable:
    error = Unreachable(f"driftarm cannot be reached: {cause!r}")
    error.id, error.reward_id = sent.get("id"), sent.get("reward_id")
    return error
