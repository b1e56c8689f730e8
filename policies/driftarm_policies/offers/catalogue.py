"""Stored actions. An offered action starts from its stored fields, and the request overrides them."""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from driftarm_policies.api.errors import InvalidInput, NotFound
from driftarm_policies.api.limits import MAX_CATALOGUE_ACTIONS, MAX_CATALOGUE_BYTES, MAX_STORED_BYTES
from driftarm_policies.api.messages import Action, Question
from driftarm_policies.offers.conditions import check_dates, merged_conditions
from driftarm_policies.offers.reading import FlatAction
from driftarm_policies.offers.terms import Allowance, Terms, flatten

Asked = TypeVar("Asked", bound=Question)


def pack_action(action: Action, where: str) -> bytes:
    """The action as it is stored, once it has passed the checks that an offered one must."""
    check_dates(action.id, action)
    if isinstance(action.features, dict):
        flatten(action.features, f"{where}.features")
    try:
        packed = _encoder.encode(action)
    except OverflowError:
        raise InvalidInput(f"`{where}` has an integer that is too large.") from None
    if len(packed) > MAX_STORED_BYTES:
        raise InvalidInput(f"`{where}` takes more than {MAX_STORED_BYTES >> 10} KiB. Store fewer features.")
    return packed


def unpack_action(packed: bytes) -> Action:
    return _decoder.decode(packed)


def flat_action(packed: bytes) -> FlatAction:
    action = unpack_action(packed)
    if not isinstance(action.features, dict):
        return FlatAction(**asdict(action))
    found = [
        (term, path)
        for path, value in _leaves(action.features, ())
        for term in flatten({".".join(path): value}, action.id)
    ]
    found.sort(key=lambda pair: pair[0][0])
    terms, paths = [term for term, _ in found], [path for _, path in found]
    return FlatAction(**asdict(replace(action, features=None)), terms=terms, paths=paths)


def offered_ids(actions: Sequence[str | Action] | None) -> list[str]:
    return [action if isinstance(action, str) else action.id for action in actions or ()]


def filled_in(request: Asked, stored: Mapping[str, FlatAction | None] | None, *, stand_ins: bool) -> Asked:
    """The request as `read_offer` needs it. That refuses a bare id, unless it is given a stand-in."""
    filled = _with_stored(request, stored) if stored else request
    return _with_stand_ins(filled) if stand_ins else filled


def spelled_out(given: str | Action, stored: Action | None) -> str | Action:
    """The action in full, as an export has it. It reads as the same terms that `filled_in` gives."""
    if stored is None or isinstance(given, str):
        return stored or given
    features = stored.features if given.features is None else _merged(stored.features, given.features)
    payoff = stored.payoff if given.payoff is None else given.payoff
    return Action(given.id, features, payoff, **merged_conditions(given, stored))


def repeated_id(action_id: str) -> InvalidInput:
    return InvalidInput(f"`actions` has the id {action_id!r} more than once. Give each action its own.")


def catalogue_full() -> InvalidInput:
    return InvalidInput(
        f"A catalogue holds at most {MAX_CATALOGUE_ACTIONS:,} actions and {MAX_CATALOGUE_BYTES >> 20} MiB. "
        "Delete some actions first.",
        code="catalogue_full",
    )


def unknown_action(action_id: str) -> NotFound:
    return NotFound(f"No action with the `id` {action_id[:256]!r} is stored.", code="unknown_action")


def _with_stored(request: Asked, stored: Mapping[str, FlatAction | None]) -> Asked:
    if not request.actions:
        return request
    actions: list[str | Action] = []
    allowance = Allowance()
    for index, given in enumerate(request.actions):
        if isinstance(given, str):
            actions.append(stored.get(given) or given)
        else:
            base = stored.get(given.id)
            actions.append(given if base is None else _overridden(base, given, index, allowance))
    return replace(request, actions=actions)


def _with_stand_ins(request: Asked) -> Asked:
    """An id that is not stored is ineligible, but keeps its place. It takes the shape of another action."""
    actions = request.actions or []
    known = [action for action in actions if not isinstance(action, str)]
    if len(known) in (0, len(actions)):
        return request
    vector, payoff = known[0].features if isinstance(known[0].features, list) else None, known[0].payoff
    return replace(request, actions=[Action(a, vector, payoff) if isinstance(a, str) else a for a in actions])


def _overridden(base: FlatAction, given: Action, index: int, allowance: Allowance) -> Action:
    payoff, features = base.payoff if given.payoff is None else given.payoff, given.features
    if features is None:
        return FlatAction(base.id, base.features, payoff, base.terms)
    if isinstance(features, list):
        return Action(base.id, features, payoff)
    terms = [term for term, path in zip(base.terms, base.paths, strict=True) if not _covers(features, path)]
    terms += flatten_sent(features, index, allowance)
    return FlatAction(base.id, None, payoff, sorted(terms, key=itemgetter(0)))


def _covers(given: Any, path: tuple[str, ...]) -> bool:
    """Whether `_merged` replaces the stored value at `path`."""
    for key in path:
        if not isinstance(given, dict):
            break
        if key not in given:
            return False
        given = given[key]
    return True


def _merged(stored: Any, given: Any) -> Any:
    if isinstance(stored, dict) and isinstance(given, dict):
        return stored | {name: _merged(stored.get(name), value) for name, value in given.items()}
    return given


def _leaves(features: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in features.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value


def flatten_sent(features: dict[str, Any], index: int, allowance: Allowance) -> Terms:
    terms = flatten(features, f"actions[{index}].features", allowance)
    allowance.spend(terms)
    return terms


_encoder, _decoder = msgspec.msgpack.Encoder(), msgspec.msgpack.Decoder(Action)
