"""A bandit of a running service, for the commands that drive one."""

from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex
from typing import Any

import httpx
import msgspec

from driftarm.errors import CommandError
from driftarm.store.keys import check_name
from driftarm_policies import Decision


class RemoteBandit:
    def __init__(self, http: httpx.Client, name: str) -> None:
        self._http, self.name = http, check_name(name)

    def decide(self, **fields: Any) -> Decision:
        reply = self.call("POST", "/decide", {"bandit": self.name, **fields})
        return msgspec.json.decode(reply.content, type=Decision)

    def reward(self, id: str, reward: float) -> None:
        self.call("POST", "/reward", {"bandit": self.name, "id": id, "reward": reward})

    def call(self, method: str, path: str, body: object = None) -> httpx.Response:
        try:
            reply = self._http.request(
                method, path, content=None if body is None else msgspec.json.encode(body)
            )
        except httpx.HTTPError as error:
            raise CommandError(f"{self._http.base_url} cannot be reached: {error}") from None
        if not reply.is_success:
            raise CommandError(f"{method} {reply.url} was answered {reply.status_code}: {reply.text[:500]}")
        return reply


@contextmanager
def remote_bandit(url: str, name: str | None, config: dict[str, Any] | None) -> Iterator[RemoteBandit]:
    """The named bandit, given `config` if there is one; or else a new bandit that is deleted afterwards."""
    with httpx.Client(base_url=url, timeout=30, headers={"Content-Type": "application/json"}) as http:
        bandit = RemoteBandit(http, name or f"scratch-{token_hex(4)}")
        if config is not None or not name:
            bandit.call("PUT", f"/bandits/{bandit.name}", config or {})
        try:
            yield bandit
        finally:
            if not name:
                bandit.call("DELETE", f"/bandits/{bandit.name}")
