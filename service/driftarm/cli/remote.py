"""A running service, for the commands that drive one. It imports httpx on use, so `serve` never loads it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from driftarm.bandits.describing import BanditInfo, BanditPage
from driftarm.runtime.errors import CommandError
from driftarm.runtime.names import check_name
from driftarm_policies import Decision

if TYPE_CHECKING:
    from httpx import Response

RETRY_SECONDS = 30  # while the service answers 503

Reply = TypeVar("Reply")


class Outage(CommandError):
    """The service did not answer, or is unavailable. A later try may succeed."""


class Remote:
    def __init__(self, url: str, key: str | None) -> None:
        import httpx

        try:
            self._http = httpx.Client(
                base_url=url, timeout=90, headers={"Authorization": f"Bearer {key}"} if key else {}
            )
        except (httpx.InvalidURL, UnicodeError):
            raise CommandError("--url or --key has a character that cannot be sent.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def read(self, reply_type: type[Reply], method: str, path: str, body: object = None) -> Reply:
        try:
            return msgspec.json.decode(self.call(method, path, body), type=reply_type)
        except msgspec.DecodeError:
            raise CommandError(f"{self._http.base_url} does not answer as driftarm does.") from None

    def call(
        self, method: str, path: str, body: object = None, headers: dict[str, str] | None = None
    ) -> bytes:
        give_up_at = time.monotonic() + RETRY_SECONDS
        content = None if body is None else msgspec.json.encode(body)
        headers = {"Idempotency-Key": token_hex(16), **(headers or {})}
        while True:
            try:
                with self.stream(method, path, content, headers) as reply:
                    return reply.read()
            except Outage as outage:
                is_unreachable = outage.__cause__ is not None
                if is_unreachable or time.monotonic() > give_up_at:
                    raise
                time.sleep(1)

    @contextmanager
    def stream(
        self, method: str, path: str, content: Any = None, headers: dict[str, str] | None = None
    ) -> Iterator["Response"]:
        import httpx

        try:
            with self._http.stream(method, path, content=content, headers=headers) as reply:
                if not reply.is_success:
                    kind = Outage if reply.status_code in (502, 503, 504) else CommandError
                    raise kind(f"{method} {path} was answered {reply.status_code}: {_message(reply)}")
                yield reply
        except httpx.HTTPError as error:
            raise Outage(f"{self._http.base_url} cannot be reached: {error}") from error


def bandit_path(name: str) -> str:
    return f"/bandits/{check_name(name)}"


def list_bandits(remote: Remote) -> Iterator[BanditInfo]:
    after: str | None = ""
    while after is not None:
        page = remote.read(BanditPage, "GET", f"/bandits?after={after}")
        yield from page.bandits
        after = page.next


def _message(reply: "Response") -> str:
    reply.read()
    try:
        return str(reply.json()["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return reply.text[:200]


class RemoteBandit:
    def __init__(self, remote: Remote, name: str) -> None:
        self._remote, self._name = remote, name

    def decide(self, **fields: Any) -> Decision:
        return self._remote.read(Decision, "POST", "/decide", {"bandit": self._name, **fields})

    def reward(self, id: str, reward: float) -> None:
        self._remote.call(
            "POST", "/reward", {"bandit": self._name, "id": id, "reward": reward, "reward_id": id}
        )


@contextmanager
def remote_bandit(
    url: str, key: str | None, name: str | None, config: dict[str, Any] | None
) -> Iterator[RemoteBandit]:
    """The named bandit, given `config` if there is one; or else a new bandit that is deleted afterwards."""
    with Remote(url, key) as remote:
        path = bandit_path(used := name or f"scratch-{token_hex(4)}")
        if config is not None or not name:
            remote.call("PUT", path, config or {})
        try:
            yield RemoteBandit(remote, used)
        finally:
            if not name:
                remote.call("DELETE", path)
