"""The calls that record a decision, or the lack of one."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from driftarm.bandits.copies import BanditCopy
from driftarm.budgets.ledgers import Premises
from driftarm.catalogue.cache import Found
from driftarm.join.calls import (
    AnswerCall,
    Attached,
    DecideCall,
    DeclineCall,
    StickyCall,
    action_tag,
    microseconds,
)
from driftarm.join.records import compress, dictionaries_of
from driftarm.log.pages import logged_request
from driftarm_policies.api.messages import DecideRequest
from driftarm_policies.api.values import action_key
from driftarm_policies.engine.decider import Decided, Declined
from driftarm_policies.join.keys import keys_of
from driftarm_policies.join.reducer import expiry, first_due
from driftarm_policies.offers.reading import FlatAction
from driftarm_policies.rollout.groups import salted
from driftarm_policies.storage.codec import encoder

RECORD, DICTIONARY = 2, 3  # places among a call's attachments


class Grounds(Struct, gc=False):
    """What a worker decided from."""

    bandit: BanditCopy
    found: Found | None  # the stored actions that were offered
    stuck: bytes  # what the sticky key was taken to have
    premises: tuple[Premises, list[bytes]] | None = None  # of budgets and caps, with their attachments

    @property
    def stored(self) -> dict[str, FlatAction | None] | None:
        return self.found.actions if self.found and any(self.found.actions.values()) else None


def decide_call(
    decision_id: str,
    request: DecideRequest,
    body: bytes,
    grounds: Grounds,
    decided: Decided,
    has_baseline: bool,
) -> Attached:
    bandit, found, record, salt = grounds.bandit, grounds.found, decided.record, grounds.bandit.rollout.salt
    unit = None if request.unit is None else salted(request.unit, salt).hex()
    # A sticky repeat has the first decision's context, which may have been a unit's.
    is_personal = unit is not None or bool(grounds.stuck)
    packed = encoder.encode(record)
    dictionary = dictionaries_of(request.bandit).for_next(record, is_personal=is_personal)
    new_stuck = encoder.encode(decided.stuck) if decided.stuck else b""
    attachments = [grounds.stuck, new_stuck, compress(packed, dictionary), dictionary, b"", b""]
    if bandit.config.log_megabytes:
        logged = _without_identities(request, body, unit)
        attachments[4] = encoder.encode(record.draw)
        attachments[5] = logged_request(logged, found.version) if found and grounds.stored else logged
    call = DecideCall(
        decision_id,
        revision=bandit.revision,
        due=microseconds(first_due(record)),
        expires=round(expiry(record) * 1e6),
        actions=[action_key(action) for action in record.draw.actions],
        vector_length=decided.offer.vector_length,
        stratum=bandit.snapshot.delays.stratum(decision_id, record),
        deferred=record.deferred,
        has_baseline=has_baseline,
        unit=unit,
        visit=None if record.deferred else record.visit(),
    )
    if keys := keys_of(request, salt):
        call.keys, call.tags = [key.hex() for key in keys], "".join(map(action_tag, record.draw.actions))
    return _resting_on(grounds, request, call, attachments)


def decline_call(decision_id: str, request: DecideRequest, grounds: Grounds, declined: Declined) -> Attached:
    visit = grounds.bandit.config.rules.visit(declined.assignment, 0)
    call = DeclineCall(decision_id, revision=grounds.bandit.revision, visit=visit)
    return _resting_on(grounds, request, call, [grounds.stuck, *[b""] * 5])


def _resting_on(
    grounds: Grounds, request: DecideRequest, call: AnswerCall, attachments: list[bytes]
) -> Attached:
    if grounds.found:
        call.before = grounds.found.expires
    if request.sticky is not None:
        lasts = round(grounds.bandit.config.sticky_seconds * 1e6)
        call.sticky = StickyCall(salted(request.sticky, grounds.bandit.rollout.salt).hex(), lasts)
    if grounds.premises:
        call.premises, attached = grounds.premises
        attachments += attached
    call.lengths = list(map(len, attachments))
    return call, attachments


def _without_identities(request: DecideRequest, body: bytes, unit: str | None) -> bytes:
    """The body as the log keeps it. The unit's hash is there so that an analysis can group its decisions."""
    if request.unit is None and request.sticky is None:
        return body
    return msgspec.json.encode(replace(request, unit=unit, sticky=None))
