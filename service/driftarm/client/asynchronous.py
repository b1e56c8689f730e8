"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Self, SupportsFloat, Unpack

import httpx

from driftarm.client.calls import (
    ACTIONS_A_CALL,
    BUDGETS_A_CALL,
    Calls,
    DecideFields,
    RewardFields,
    encoded,
    quoted,
    unreachable,
)
from driftarm.client.errors import Refused, Unreachable
from driftarm.client.replies import (
    Action,
    BudgetStatus,
    Check,
    Decision,
    Lift,
    Receipt,
    is_decision,
    is_lift,
    is_receipt,
    read_body,
    read_budgets,
    read_lift,
    read_receipt,
)


class AsyncClient(Calls):
    """`Client`, for asyncio."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def decide(
        self, *, fallback: Action | Sequence[str] | None = None, **request: Unpack[DecideFields]
    ) -> Decision:
        body = self._question(request, fallback)
        try:
            return self._answer(await self._send("POST", "/decide", body, is_decision))
        except (Refused, Unreachable) as failure:
            return self._fall_back(body, fallback, failure)

    async def reward(
        self, id: str | None = None, reward: SupportsFloat | None = None, **fields: Unpack[RewardFields]
    ) -> Receipt:
        """Name the decision by its `id`, or else by `unit` or `sticky`."""
        return read_receipt(
            await self._send("POST", "/reward", self._outcome(id, reward, fields), is_receipt)
        )

    async def activate(self, id: str) -> Receipt:
        return read_receipt(
            await self._send("POST", "/activate", {"bandit": self._bandit, "id": id}, is_receipt)
        )

    async def cancel(self, id: str) -> Receipt:
        """Say that a decision was never used. After a fallback, the client does this itself."""
        return read_receipt(
            await self._send("POST", "/cancel", {"bandit": self._bandit, "id": id}, is_receipt)
        )

    async def lift(self, *, event: str | None = None, since: datetime | str | None = None) -> Lift:
        return read_lift(await self._send("GET", self._lift_path(event, since), None, is_lift))

    async def put_actions(self, actions: Sequence[Mapping[str, Any]]) -> None:
        """Store actions, or replace them by id. They go in small batches, each stored whole or not at all."""
        for start in range(0, len(actions), ACTIONS_A_CALL):
            await self._send(
                "PUT", self._actions_path(), {"actions": actions[start : start + ACTIONS_A_CALL]}
            )

    async def actions(self) -> AsyncIterator[dict[str, Any]]:
        """The stored actions, in the order of their ids."""
        after = ""
        while after is not None:
            page = await self._send("GET", f"{self._actions_path()}?limit=1000&after={quoted(after)}")
            for action in page["actions"]:
                yield action
            after = page["next"]

    async def delete_action(self, id: str) -> None:
        """An action that is not stored is no error, since an earlier try may have deleted it."""
        try:
            await self._send("DELETE", f"{self._actions_path()}/{quoted(id)}")
        except Refused as refusal:
            if refusal.code != "unknown_action":
                raise

    async def put_budgets(self, budgets: Sequence[Mapping[str, Any]]) -> None:
        """Add budgets, or replace them by id. Each keeps what it has spent."""
        for start in range(0, len(budgets), BUDGETS_A_CALL):
            await self._send(
                "PUT", self._budgets_path(), {"budgets": budgets[start : start + BUDGETS_A_CALL]}
            )

    async def budgets(self) -> list[BudgetStatus]:
        """In the order of their ids, each with what it has `spent` and its shadow `price`."""
        return read_budgets(await self._send("GET", self._budgets_path()))

    async def delete_budget(self, id: str) -> None:
        """A budget that does not exist is no error, since an earlier try may have deleted it."""
        try:
            await self._send("DELETE", f"{self._budgets_path()}/{quoted(id)}")
        except Refused as refusal:
            if refusal.code != "unknown_budget":
                raise

    async def aclose(self) -> None:
        await asyncio.to_thread(self._canceller.close)
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(
        self, method: str, path: str, body: dict[str, Any] | None = None, is_answer: Check | None = None
    ) -> dict[str, Any]:
        content = encoded(body)
        for pause in self._pauses:
            await asyncio.sleep(pause)
            try:
                return read_body(await self._http.request(method, path, content=content), is_answer)
            except httpx.HTTPError as error:
                failure = error
        raise unreachable(failure, body or {}) from failure
