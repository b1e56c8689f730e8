"""What a backup holds, and how each key is checked before it is restored.

To back up another key, add a row to `KEYS`. To check another field, add one to `FIELDS`.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from driftarm.backup import values
from driftarm.bandits.checkpoints import parts_by_checkpoint
from driftarm.bandits.configs import load_config
from driftarm.bandits.partition import EVENT_COUNT, EVENT_TOTAL
from driftarm.bandits.placement import FIRST, Repartitioning
from driftarm.bandits.rollouts import load_lift
from driftarm.bandits.staging import KeyEntry, entry_length
from driftarm.migrations.entries import Upgrade
from driftarm.redis.keys import PARTITION
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.limits import MAX_CATALOGUE_ACTIONS, MAX_CATALOGUE_BYTES
from driftarm_policies.config import BanditConfig
from driftarm_policies.offers.catalogue import catalogue_full
from driftarm_policies.storage.codec import UnknownFormat
from driftarm_policies.storage.snapshots import Parts, dump_snapshot, load_snapshot


class KeyCheck(NamedTuple):
    # Raises if an entry is damaged. It is given a field and its value, a member and its score, or one item.
    check: Callable[..., object] | None
    # What `Checker.finish` needs of the key, for the checks that span entries or keys.
    hold: Literal["nothing", "names", "all"] = "nothing"


def _check_field(field: bytes, value: bytes) -> None:
    FIELDS.get("".join(field.decode().partition(":")[:2]), bytes)(value)


KEYS = {
    "meta": KeyCheck(_check_field, hold="all"),  # first, since it says how to read the rest
    "partition": KeyCheck(_check_field),
    "snapshot": KeyCheck(None, hold="all"),
    "stream": KeyCheck(values.check_entry),
    "dictionaries": KeyCheck(values.check_dictionary, hold="all"),  # before the records that need them
    "dictionary_ends": KeyCheck(values.check_deadline),
    "records": KeyCheck(None, hold="names"),
    "by_key": KeyCheck(values.check_member),
    "keys_of": KeyCheck(None),
    "outcomes": KeyCheck(values.check_outcomes, hold="names"),
    "closing": KeyCheck(values.check_deadline, hold="names"),
    "expiring": KeyCheck(values.check_deadline, hold="names"),
    "imports": KeyCheck(values.check_import),
    "sticky": KeyCheck(values.check_sticky),
    "sticky_ends": KeyCheck(values.check_deadline),
    "budgets": KeyCheck(values.check_budget),
    "accounts": KeyCheck(values.check_account),
    "reviews": KeyCheck(values.check_review),
    "visits": KeyCheck(values.check_visits),
    "checkpoints": KeyCheck(values.check_checkpoint_field, hold="all"),
    "cohorts": KeyCheck(values.check_cohort),
    "units": KeyCheck(values.check_unit),
    "catalogue": KeyCheck(values.check_catalogue_field, hold="all"),
    "actions": KeyCheck(values.check_action, hold="names"),
    "action_ids": KeyCheck(values.check_action_id, hold="names"),
}
LEFT_OUT = {
    *("changes", "history", "lease", "pins", "receipts", "restarts"),
    *("log", "unit_log", "unit_heads", "followers", "recent", "timeline", "action_changes", "old_actions"),
}

# Of the meta hash and the partition's.
FIELDS: dict[str, Callable[[bytes], object]] = {
    **dict.fromkeys(["decisions", "rewards", "rewarded", "refused", "refused_late"], values.check_count),
    **dict.fromkeys(
        ["out_of_range", "longest_delay", "learned", "imported", "set_aside", "skipped_zeros"],
        values.check_count,
    ),
    **dict.fromkeys(["restarts", "swaps", "epoch", "rolled_back_at", "checkpoint_at"], values.check_count),
    **dict.fromkeys(
        ["format", "vector_length", "partitions", "most_partitions"], values.check_positive_count
    ),
    **dict.fromkeys(["reward_sum", "estimated_regret"], values.check_number),
    **dict.fromkeys(["shown", "heard", "restored_from", "restored_at", EVENT_COUNT], values.check_count),
    **dict.fromkeys(["restart_queued", "no_baseline_count", "no_baseline_time"], values.check_count),
    EVENT_TOTAL: values.check_number,
    "config": json.loads,
    "repartitioning": Repartitioning.read,
    "status": values.check_status,
    "noted": values.check_noted,
    "noted_events": values.check_noted_events,
    "stray_id": bytes.decode,
    "budgets_version": bytes.decode,
    "salt": values.check_salt,
    "risks": values.check_risks,
    "lift": load_lift,
    "lift_due": values.check_count,
}
REQUIRED_FIELDS = (b"config", b"status")
# These point into the stream and the log that the bandit had, and would be wrong in those that it gets.
_POINTERS = {b"position", b"log_id", b"log_end", b"log_begins"}


class Checker:
    """Brings a backup's contents to today's format, and reads them as the service later will.

    `add` holds back its complaint until `finish`, so that a bad checksum or a later format is named first.
    """

    def __init__(self) -> None:
        # By partition and key. The home's keys are with the first partition's.
        self._partitions = defaultdict[int, dict[str, dict[bytes, bytes]]](
            lambda: {name: {} for name in KEYS}
        )
        self._held = self._partitions[FIRST]
        self.upgrade, self._action_bytes = Upgrade(), 0
        self._complaint: InvalidInput | None = None

    @property
    def snapshot(self) -> Parts:
        """Once it has finished."""
        return self._held["snapshot"]

    @property
    def repartitioning(self) -> Repartitioning:
        return Repartitioning.read(self._held["meta"].get(b"repartitioning"))

    def add(self, name: str, entry: list[bytes], partition: int) -> list[KeyEntry]:
        """Returns what is to be restored of it, unless that has to wait for `finish`."""
        try:
            if not self._complaint:
                with _reading(name, entry):
                    values.require(name in KEYS, "A backup has no such key")
                    values.require(len(entry) == entry_length(name), "The last entry is cut short")
                    values.require(partition == FIRST or name in PARTITION.names, "No partition has this key")
                    return self._checked(self.upgrade.convert(name, entry), partition)
        except InvalidInput as error:
            self._complaint = error
        return []

    def finish(self) -> tuple[BanditConfig, list[KeyEntry]]:
        if self._complaint:
            raise self._complaint
        held, meta = self._held, self._held["meta"]
        with _reading("meta"):
            rest = self.upgrade.finish()
        rest = self._checked(rest)
        with _reading("meta"):
            for field in REQUIRED_FIELDS:
                values.require(field in meta, f"It lacks `{field.decode()}`")
            config = load_config(meta[b"config"])
        with _reading("snapshot"):
            # A rollback may have gone back to before anything was learned.
            if held["snapshot"] or (int(meta.get(b"learned", 0)) and b"rolled_back_at" not in meta):
                _check_snapshot(held["snapshot"], config)
        with _reading("checkpoints"):
            for parts in parts_by_checkpoint(held["checkpoints"]).values():
                _check_snapshot(parts, config)
        with _reading("records"):
            values.require(max(self._partitions) < config.partitions, "It has more than its `partitions`")
            for keys in self._partitions.values():
                ids, timed = keys["records"].keys(), keys["closing"].keys() ^ keys["expiring"].keys()
                values.require(timed == ids >= keys["outcomes"].keys(), "The decisions' keys do not match")
        with _reading("catalogue"):
            self._check_catalogue()
        return config, rest

    def _checked(self, listed: list[KeyEntry], partition: int = FIRST) -> list[KeyEntry]:
        restored, held = list[KeyEntry](), self._partitions[partition]
        for name, entry in listed:
            key = KEYS[name]
            if key.check:
                with _reading(name, entry):
                    key.check(*entry)
            if name == "actions" and entry[0] not in held[name]:  # a scan may give an entry twice
                self._action_bytes += len(entry[1])
            if key.hold != "nothing":
                held[name][entry[0]] = entry[-1] if key.hold == "all" else b""
            if name == "records":
                with _reading(name, entry):
                    values.check_record(entry[1], held["dictionaries"])
                restored.append((name, [entry[0], values.without_log_offset(entry[1])]))
            elif not (name in ("meta", "partition") and entry[0] in _POINTERS):
                restored.append((name, entry))
        return restored

    def _check_catalogue(self) -> None:
        catalogue, ids = self._held["catalogue"], self._held["actions"].keys()
        values.require(ids == self._held["action_ids"].keys(), "The actions and their ids do not match")
        values.require(int(catalogue.get(b"bytes", 0)) == self._action_bytes, "Its size is not its actions'")
        if len(ids) > MAX_CATALOGUE_ACTIONS or self._action_bytes > MAX_CATALOGUE_BYTES:
            raise catalogue_full()


def _check_snapshot(parts: Parts, config: BanditConfig) -> None:
    snapshot = load_snapshot(parts, config.policy)
    snapshot.status(config.policy)
    dump_snapshot(snapshot)  # as the learner will, which refuses numbers that are not finite


@contextmanager
def _reading(name: str, entry: list[bytes] | None = None) -> Iterator[None]:
    try:
        yield
    except UnknownFormat as error:
        raise InvalidInput(f"{error} Nothing was restored.", code="unknown_format") from None
    except Exception as error:  # whatever stops a reader here would stop it in service too
        if getattr(error, "code", None) == "bad_backup":
            raise
        place = f" at {entry[0][:80].decode(errors='replace')!r}" if entry and len(entry) == 2 else ""
        raise InvalidInput(
            f"This backup is damaged, in its {name[:80]!r}{place}. {str(error)[:200].rstrip('.')}. "
            "Nothing was restored.",
            code="bad_backup",
        ) from None
