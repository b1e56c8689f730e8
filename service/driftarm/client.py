"""A client for the service, with time-outs, safe retries and a fallback action. It imports only httpx.

with Client("http://127.0.0.1:8000", bandit="ads") as client:
    decision = client.decide(actions=[{"id": "a"}, {"id": "b"}], fallback="a")
    if not decision.is_fallback:
        client.reward(decision.id, 1.0)
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote
from uuid import uuid4

import httpx

from driftarm.client_replies import (
    Action,
    Decision,
    GroupReport,
    Lift,
    Receipt,
    SlotDecision,
    is_decision,
    is_lift,
    is_receipt,
    read_decision,
    read_lift,
    read_receipt,
)

__all__ = [
    "Action",
    "AsyncClient",
    "Client",
    "Decision",
    "GroupReport",
    "Lift",
    "Receipt",
    "Refused",
    "SlotDecision",
    "Unreachable",
]

_Check = Callable[[dict[str, Any]], bool]

_ACTIONS_A_CALL = 50  # so that a body fits, even with the longest embeddings
_FAULTS_OF_THE_REQUEST = {400, 401, 403, 409, 413, 422}
_WORTH_ANOTHER_TRY = {408, 425, 429}
_WARNING_SECONDS = 30

log = logging.getLogger(__name__)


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


class Refused(ValueError):
    """The service said no, and would say so again."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Unreachable(ConnectionError):
    """No try got an answer, so the outcome is unknown. To call again, reuse an `id` or `reward_id`."""


class _Calls:
    """What the two clients share. Ids are made here, before the first try, so that a retry counts once."""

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
        self._pauses = [0.0, *(min(0.05 * 2**retry, 2) for retry in range(retries))]
        self._open(base_url=url, timeout=timeout, headers={"Authorization": f"Bearer {key}"} if key else {})

    def _open(self, **options: Any) -> None:
        raise NotImplementedError

    def _actions_path(self) -> str:
        return f"/bandits/{_quoted(self._bandit)}/actions"

    def _lift_path(self) -> str:
        return f"/bandits/{_quoted(self._bandit)}/lift"

    def _question(self, given: DecideFields, fallback: Action | Sequence[str] | None) -> dict[str, Any]:
        body: dict[str, Any] = {**given, "bandit": self._bandit, "id": given.get("id") or uuid4().hex}
        if not body.get("explain"):
            body.pop("explain", None)  # an earlier release refuses the field
        if body.get("slots") and fallback is not None:
            _filled(body["slots"], fallback)  # so that a mistake shows now, and not in an outage
        return body

    def _fall_back(
        self, body: dict[str, Any], fallback: Action | Sequence[str] | None, failure: Refused | Unreachable
    ) -> Decision:
        action: Any = body.get("baseline") if fallback is None else fallback
        if action is None or (isinstance(failure, Refused) and failure.status in _FAULTS_OF_THE_REQUEST):
            raise failure
        slots = _filled(body["slots"], action) if body.get("slots") else None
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

    def _outcome(
        self, id: str, reward: float, reward_id: str | None, action: Action | None, slot: str | int | None
    ) -> dict[str, Any]:
        own_id = reward_id or uuid4().hex
        body = {"bandit": self._bandit, "id": id, "reward": reward, "reward_id": own_id, "action": action}
        return body if slot is None else body | {"slot": slot}  # an earlier release refuses the field


class Client(_Calls):
    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def decide(
        self, *, fallback: Action | Sequence[str] | None = None, **request: Unpack[DecideFields]
    ) -> Decision:
        """Choose an action. If the service gives none, return `fallback` or else `baseline`, or raise.

        A fault of the request or of its key always raises. An unknown bandit is not one, since Redis may
        have lost it. With `slots`, the `fallback` and the `baseline` are lists, with an id for each slot.
        """
        body = self._question(request, fallback)
        try:
            return read_decision(self._send("POST", "/decide", body, is_decision))
        except (Refused, Unreachable) as failure:
            return self._fall_back(body, fallback, failure)

    def reward(
        self,
        id: str,
        reward: float,
        *,
        reward_id: str | None = None,
        action: Action | None = None,
        slot: str | int | None = None,
    ) -> Receipt:
        return read_receipt(
            self._send("POST", "/reward", self._outcome(id, reward, reward_id, action, slot), is_receipt)
        )

    def activate(self, id: str) -> Receipt:
        return read_receipt(self._send("POST", "/activate", {"bandit": self._bandit, "id": id}, is_receipt))

    def lift(self) -> Lift:
        """What the policy has earned beside the baseline. It needs a read key or an admin key."""
        return read_lift(self._send("GET", self._lift_path(), None, is_lift))

    def put_actions(self, actions: Sequence[Mapping[str, Any]]) -> None:
        """Store actions, or replace them by id. They go in small batches, each stored whole or not at all."""
        for start in range(0, len(actions), _ACTIONS_A_CALL):
            self._send("PUT", self._actions_path(), {"actions": actions[start : start + _ACTIONS_A_CALL]})

    def actions(self) -> Iterator[dict[str, Any]]:
        """The stored actions, in the order of their ids."""
        after = ""
        while after is not None:
            page = self._send("GET", f"{self._actions_path()}?limit=1000&after={_quoted(after)}")
            yield from page["actions"]
            after = page["next"]

    def delete_action(self, id: str) -> None:
        """An action that is not stored is no error, since an earlier try may have deleted it."""
        try:
            self._send("DELETE", f"{self._actions_path()}/{_quoted(id)}")
        except Refused as refusal:
            if refusal.code != "unknown_action":
                raise

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(
        self, method: str, path: str, body: dict[str, Any] | None = None, is_answer: _Check | None = None
    ) -> dict[str, Any]:
        for pause in self._pauses:
            time.sleep(pause)
            try:
                return _read(self._http.request(method, path, json=body), is_answer)
            except httpx.HTTPError as error:
                failure = error
        raise _unreachable(failure) from failure


class AsyncClient(_Calls):
    """`Client`, for asyncio."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def decide(
        self, *, fallback: Action | Sequence[str] | None = None, **request: Unpack[DecideFields]
    ) -> Decision:
        body = self._question(request, fallback)
        try:
            return read_decision(await self._send("POST", "/decide", body, is_decision))
        except (Refused, Unreachable) as failure:
            return self._fall_back(body, fallback, failure)

    async def reward(
        self,
        id: str,
        reward: float,
        *,
        reward_id: str | None = None,
        action: Action | None = None,
        slot: str | int | None = None,
    ) -> Receipt:
        return read_receipt(
            await self._send(
                "POST", "/reward", self._outcome(id, reward, reward_id, action, slot), is_receipt
            )
        )

    async def activate(self, id: str) -> Receipt:
        return read_receipt(
            await self._send("POST", "/activate", {"bandit": self._bandit, "id": id}, is_receipt)
        )

    async def lift(self) -> Lift:
        return read_lift(await self._send("GET", self._lift_path(), None, is_lift))

    async def put_actions(self, actions: Sequence[Mapping[str, Any]]) -> None:
        """Store actions, or replace them by id. They go in small batches, each stored whole or not at all."""
        for start in range(0, len(actions), _ACTIONS_A_CALL):
            await self._send(
                "PUT", self._actions_path(), {"actions": actions[start : start + _ACTIONS_A_CALL]}
            )

    async def actions(self) -> AsyncIterator[dict[str, Any]]:
        """The stored actions, in the order of their ids."""
        after = ""
        while after is not None:
            page = await self._send("GET", f"{self._actions_path()}?limit=1000&after={_quoted(after)}")
            for action in page["actions"]:
                yield action
            after = page["next"]

    async def delete_action(self, id: str) -> None:
        """An action that is not stored is no error, since an earlier try may have deleted it."""
        try:
            await self._send("DELETE", f"{self._actions_path()}/{_quoted(id)}")
        except Refused as refusal:
            if refusal.code != "unknown_action":
                raise

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(
        self, method: str, path: str, body: dict[str, Any] | None = None, is_answer: _Check | None = None
    ) -> dict[str, Any]:
        for pause in self._pauses:
            await asyncio.sleep(pause)
            try:
                return _read(await self._http.request(method, path, json=body), is_answer)
            except httpx.HTTPError as error:
                failure = error
        raise _unreachable(failure) from failure


def _read(reply: httpx.Response, is_answer: _Check | None) -> dict[str, Any]:
    """Raises `httpx.HTTPError` where another try might do better, as it might for a proxy's own page."""
    try:
        body: dict[str, Any] = {} if reply.status_code == 204 else reply.json()
        if reply.is_success and isinstance(body, dict) and (is_answer is None or is_answer(body)):
            return body
        refusal = Refused(reply.status_code, body["error"]["code"], body["error"]["message"])
    except (ValueError, LookupError, TypeError):
        raise httpx.HTTPError(f"{reply.status_code} from something other than driftarm") from None
    if reply.is_client_error and reply.status_code not in _WORTH_ANOTHER_TRY:
        raise refusal
    raise httpx.HTTPError(f"{reply.status_code}: {refusal}")


def _filled(slots: int | Sequence[Mapping[str, Any]], actions: Any) -> list[SlotDecision]:
    ids = range(slots) if isinstance(slots, int) else [slot.get("id") for slot in slots]
    if not isinstance(actions, list | tuple) or len(actions) != len(ids):
        raise ValueError(
            f"With `slots`, a `fallback` or `baseline` must be a list of {len(ids)} ids: one for each."
        )
    return [SlotDecision(id=str(id), action=action) for id, action in zip(ids, actions, strict=True)]


def _quoted(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")  # or an id of ".." would name the bandit itself


def _unreachable(cause: httpx.HTTPError) -> Unreachable:
    return Unreachable(f"driftarm cannot be reached: {cause!r}")
