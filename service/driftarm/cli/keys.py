"""The options of `serve` about keys. A complaint quotes nothing, since any part of them may be a key."""

import re
from collections.abc import Iterator

from driftarm.http.access import digest
from driftarm.runtime.errors import CommandError
from driftarm.runtime.names import NAME_PATTERN
from driftarm.runtime.settings import KeyKind

Digests = dict[KeyKind, list[str]]


def key_digests(given: dict[KeyKind, list[str] | None]) -> Digests:
    digests: Digests = {}
    for kind, values in given.items():
        if keys := _entries(f"--{kind}-key", values):
            digests[kind] = [digest(key.encode()) for key in keys]
    return digests


def key_limits(given: list[str] | None, digests: Digests) -> dict[str, frozenset[str]]:
    limits: dict[str, frozenset[str]] = {}
    pattern, form = rf"{NAME_PATTERN}(\+{NAME_PATTERN})*", f"KEY=ads+prices. Names match {NAME_PATTERN}"
    for limited, bandits in _about_keys("--limit-key", given, digests, pattern, form):
        limits[limited] = limits.get(limited, frozenset()) | set(bandits.split("+"))
    return limits


def key_names(given: list[str] | None, digests: Digests) -> dict[str, str]:
    form = "KEY=deploy. A name has up to 64 letters, digits, spaces and .@+-_"
    return dict(_about_keys("--name-key", given, digests, r"[\w .@+-]{1,64}", form))


def _about_keys(
    option: str, given: list[str] | None, digests: Digests, pattern: str, form: str
) -> Iterator[tuple[str, str]]:
    """Each KEY=VALUE, as the key's digest and the value."""
    for number, entry in enumerate(_entries(option, given), 1):
        key, _, value = (part.strip() for part in entry.rpartition("="))  # only a key may hold "="
        if not (key and re.fullmatch(pattern, value)):
            raise CommandError(f"{option} number {number} must be like {form}.")
        if not any(digest(key.encode()) in known for known in digests.values()):
            raise CommandError(f"{option} number {number} names no --client-key, --read-key or --admin-key.")
        yield digest(key.encode()), value


def _entries(option: str, given: list[str] | None) -> list[str]:
    entries = [entry.strip() for entry in ",".join(given or []).split(",") if entry.strip()]
    if given and not entries:
        raise CommandError(f"{option} is empty.")
    return entries
