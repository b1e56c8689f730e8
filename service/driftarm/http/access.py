"""Who may call what. It is decided from the method and path alone, so a new route is closed by default."""

import binascii
import re
from base64 import b64decode
from hashlib import sha256
from hmac import compare_digest

from driftarm.errors import Forbidden, Unauthenticated
from driftarm.settings import KeyKind, WorkerSettings

Headers = dict[bytes, bytes]

OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json"}
_CLIENT = re.compile(r"/(decide|reward)(/batch)?|/activate|(/bandits/[^/]+)?/personalizer/.*")
_READ = re.compile(r"/bandits(/[^/]+(/actions|/lift|/checkpoints)?)?|/metrics|/dashboard(/[^/]+)?")
_LOCAL_HOST = re.compile(rb"([\d.]+|(.+\.)?localhost|\[[\da-f:.]+\])(:\d+)?", re.IGNORECASE)


def digest(key: bytes) -> str:
    """Workers hold only digests, so that a key cannot appear in a log or a traceback."""
    return sha256(key).hexdigest()


class Access:
    def __init__(self, settings: WorkerSettings) -> None:
        self._keys = [(kind, each) for kind, digests in settings.key_digests.items() for each in digests]
        self._any_host = settings.allow_open

    def check(self, method: str, path: str, headers: Headers) -> None:
        if path in OPEN:
            return None
        if not self._keys:
            return self._check_site(headers)
        sent = digest(_key_in(headers, method))
        kinds = {kind for kind, known in self._keys if compare_digest(sent, known)}
        if not kinds:
            raise Unauthenticated("Send a valid key in the header `Authorization: Bearer KEY`.")
        needed = _kind_needed(method, path)
        if not kinds & {needed, "admin"}:
            raise Forbidden(f"This needs a key of the kind --{needed}-key.", code="wrong_key")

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
    return headers.get(b"ocp-apim-subscription-key", b"")
