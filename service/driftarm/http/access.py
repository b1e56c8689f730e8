"""Who may call what. It is decided from the method and path alone, so a new route is closed by default.

The exception is a key's limit on routes whose path names no bandit, which read `ALLOWED_BANDITS`.
"""

import binascii
import re
from base64 import b64decode
from hashlib import sha256
from hmac import compare_digest

from driftarm.runtime.errors import Forbidden, Unauthenticated
from driftarm.runtime.names import not_allowed
from driftarm.runtime.settings import KeyKind, WorkerSettings

Headers = dict[bytes, bytes]

OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json"}
# The pages hold no data, and ask for a key themselves.
_PAGES = re.compile(r"/|/dashboard(/|/whoami)?|/(dashboard|docs)/static/.+")
_CLIENT = re.compile(
    r"(?s)/(decide|reward)(/batch)?|/activate|/cancel|(/bandits/[^/]+)?/personalizer/.*|/ofrep/.*"
)
_READ = re.compile(
    r"/bandits(/[^/]+(/actions|/budgets|/lift|/checkpoints|/features)?)?|/metrics|/audit"
    r"|/dashboard(/bandits)?/[^/]+"
)
_APPLIES_LIMIT = re.compile(
    r"(?s)/(decide|reward)(/batch)?|/activate|/cancel|/(personalizer|ofrep)/.*|/bandits|/audit|/dashboard(/[^/]+)?"
)
_NAMES_BANDIT = re.compile(r"(?:/dashboard)?/bandits/([^/]+)")
_LOCAL_HOST = re.compile(rb"([\d.]+|(.+\.)?localhost|\[[\da-f:.]+\])(:\d+)?", re.IGNORECASE)


def digest(key: bytes) -> str:
    """Workers hold only digests, so that a key cannot appear in a log or a traceback."""
    return sha256(key).hexdigest()


class Access:
    def __init__(self, settings: WorkerSettings) -> None:
        self._keys = [(kind, each) for kind, digests in settings.key_digests.items() for each in digests]
        self._limits, self._names = settings.key_limits, settings.key_names
        self._any_host = settings.allow_open

    def check(self, method: str, path: str, headers: Headers) -> frozenset[str] | None:
        """Refuse the request, or return the bandits to which its key is limited, if it is."""
        if path in OPEN:
            return None
        if not self._keys:
            self._check_site(headers)
            return None
        if method == "GET" and _PAGES.fullmatch(path):
            return None
        kinds, allowed = self.identify(method, headers)
        if not kinds:
            raise Unauthenticated("Send a valid key in the header `Authorization: Bearer KEY`.")
        needed = _kind_needed(method, path)
        if not kinds & {needed, "admin"}:
            raise Forbidden(f"This needs a key of the kind --{needed}-key.", code="wrong_key")
        if allowed is not None:
            _check_limit(path, allowed)
        return allowed

    def identify(self, method: str, headers: Headers) -> tuple[set[KeyKind], frozenset[str] | None]:
        """The kinds of the key that was sent, and the bandits to which it is limited, if it is."""
        sent = digest(_key_in(headers, method))
        return {kind for kind, known in self._keys if compare_digest(sent, known)}, self._limits.get(sent)

    def name_of(self, method: str, headers: Headers) -> str:
        """For the audit. Only an admin key changes anything, so one with no name is known by its place."""
        sent = digest(_key_in(headers, method))
        admins = [each for kind, each in self._keys if kind == "admin"]
        return self._names.get(sent) or (
            f"admin key {admins.index(sent) + 1}" if sent in admins else "anyone"
        )

    def _check_site(self, headers: Headers) -> None:
        """With no keys, only this keeps a web page from driving the service through its visitor's browser."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if origin and origin.partition(b"://")[2] != host:
            raise Forbidden("A page on another `Origin` may not call this service.", code="cross_origin")
        # DNS rebinding: a page can point its own host name at loopback, and then pass the check above.
        if not (self._any_host or _LOCAL_HOST.fullmatch(host)):
            raise Forbidden(
                "With no keys, the `Host` must be localhost or an address. Set keys, or pass --allow-open.",
                code="unknown_host",
            )


def _check_limit(path: str, allowed: frozenset[str]) -> None:
    if named := _NAMES_BANDIT.match(path):
        if named[1] not in allowed:
            raise not_allowed(named[1])
    elif not _APPLIES_LIMIT.fullmatch(path):
        raise Forbidden(
            "This needs a key that is not limited to some bandits (--limit-key).", code="wrong_key"
        )


def _kind_needed(method: str, path: str) -> KeyKind:
    if method == "POST" and _CLIENT.fullmatch(path):
        return "client"
    return "read" if method == "GET" and _READ.fullmatch(path) else "admin"


def _key_in(headers: Headers, method: str) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return value.strip()
    # A browser resends a Basic password on behalf of any page, so it is accepted only for GET.
    if scheme.lower() == b"basic" and method == "GET":
        try:
            return b64decode(value).partition(b":")[2]
        except binascii.Error:
            return b""
    return headers.get(b"ocp-apim-subscription-key") or headers.get(b"x-api-key", b"")
