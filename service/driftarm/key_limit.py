"""The bandits to which the current request's key is limited."""

from contextvars import ContextVar

from driftarm.errors import Forbidden

# None is no limit. The gate sets it for every request, since one may inherit the context of the one before.
ALLOWED_BANDITS = ContextVar[frozenset[str] | None]("allowed_bandits", default=None)


def not_allowed(bandit: str) -> Forbidden:
    """The same whether or not the bandit exists."""
    return Forbidden(f"This key may not use the bandit {bandit[:80]!r} (--limit-key).", code="wrong_bandit")
