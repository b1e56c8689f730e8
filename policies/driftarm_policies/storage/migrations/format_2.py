"""A snapshot of format 2. It had today's parts but for `delays`, each as [1, its value].

One that had come from format 1 could still hold the dense model, as the linear member of an ensemble.
"""

from typing import Any

import numpy as np
from msgspec.msgpack import decode

from driftarm_policies.algorithms.base import Policy
from driftarm_policies.engine.snapshot import Snapshot
from driftarm_policies.model.changes import ChangeDetector
from driftarm_policies.model.dense.action_weights import ActionWeights
from driftarm_policies.model.ensemble import PRIOR_STRENGTH
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.state import Table
from driftarm_policies.storage.migrations.encoders import upgrade_encoder, upgrade_scales
from driftarm_policies.storage.migrations.format_1.dense_model import (
    GAUSSIAN_PRIORS,
    PROBIT_PRIORS,
    DenseModel,
)
from driftarm_policies.storage.migrations.format_1.handing_over import OLD_POWER, hand_over
from driftarm_policies.storage.migrations.plain import Plain, array, typed, typed_snapshot
from driftarm_policies.storage.snapshots import (
    FIELDS,
    MANIFEST,
    Manifest,
    Parts,
    segment_name,
)
from driftarm_policies.storage.tables import apply_segments, load_segment


def from_format_2(parts: Parts, policy: Policy[Any]) -> Snapshot[Any]:
    tables = []
    for layout in decode(parts[MANIFEST], type=Manifest).tables:
        clocks = [span.clock for span in layout.spans]
        tables.append(layout.empty_table())
        apply_segments(
            tables[-1], layout, {c: load_segment(parts[segment_name(layout, c)], layout) for c in clocks}
        )
    old = {
        attribute: decode(parts[name], type=tuple[int, Any])[1]
        for name, attribute in FIELDS.items()
        if name != b"delays"
    }
    _upgrade_hash_tables(old["model"], tables)
    upgrade_scales(old["scaler"], old["restart_state"])
    part = {name: old["model"].pop(name) for name in ("hurdle", "amounts", "scale", "has_zeros")}
    if scale := part["scale"]:
        evidence = {name: scale.pop(name) for name in ("log_size", "growth", "shrinkage")}
        part["units"] = evidence | {"count": scale["count"]}
    old["model"] |= {"parts": [part], "replay": None}  # it kept no examples to learn again
    dense = {name: _upgrade_ensemble(part[name], tables) for name in ("hurdle", "amounts")}
    snapshot = typed_snapshot(old, policy, tables)
    for ensemble in snapshot.model.parts[0].ensembles:
        if member := ensemble.per_action:  # whose ids shared only an intercept
            member.bank.widen_shared(member.bank.own.width)
    for name, model in dense.items():
        if model:
            hand_over(model, getattr(snapshot.model.parts[0], name), snapshot.model)
    return snapshot


def _upgrade_hash_tables(plain: Any, tables: list[Table]) -> None:
    """Each had its rows where their keys' hashes fell, with free rows between them."""
    if not isinstance(plain, dict):
        return
    if plain.keys() == {"table", "limit", "count"}:
        old = tables[plain["table"]]
        tables[plain["table"]] = HashTable.of(old["index"], old["values"], limit=plain["limit"]).table
        del plain["count"]
    for part in plain.values():
        _upgrade_hash_tables(part, tables)


def _upgrade_ensemble(ensemble: Plain | None, tables: list[Table]) -> DenseModel | None:
    """Returns its linear member, if that is the dense model of format 1."""
    if not ensemble:
        return None
    _upgrade_members(ensemble)
    linear, dense = ensemble["linear"], None
    bank, reads_names = linear["bank"], ensemble.pop("linear_reads_names")
    priors = bank["priors"]
    if np.array_equal(array(priors["filters"]), PROBIT_PRIORS if priors["probit"] else GAUSSIAN_PRIORS):
        own = tables[bank["own"]["table"]]
        ids = slice(1, bank["own"]["count"] if reads_names else 1)
        dense = DenseModel(
            priors["probit"],
            linear["encoder"],
            typed(bank["detector"], ChangeDetector, []),
            *(array(bank[name]) for name in ("noise", "clocks", "shared", "shared_stamp")),
            *(own[name][ids] for name in ("key", "weights", "stamp")),
        )
    empty = ActionWeights.empty()
    tables.append(empty.table)
    linear["encoder"] = upgrade_encoder(linear["encoder"])
    bank["own"] = {"table": len(tables) - 1, "width": empty.width}
    for member in filter(None, (linear, ensemble["per_action"])):
        member["bank"]["probit"] = member["bank"].pop("priors")["probit"]
    return dense


def _upgrade_members(ensemble: Plain) -> None:
    """The log-normal member has been absent so far, and exclusive actions have yet to prove likelier."""
    weights = array(ensemble["weights"])
    mixes = np.vstack([np.eye(len(weights)), weights])
    ensemble["weights"] = np.append(weights, 0)
    ensemble["error_products"] = mixes @ array(ensemble["error_products"]) @ mixes.T
    ensemble["error_products"][-1, -1] += PRIOR_STRENGTH
    del ensemble["sparse"]["signal"]
    if per_action := ensemble["per_action"]:
        per_action["power"] = OLD_POWER
    if local := ensemble["local"]:
        local["errors"] = np.tile(array(local["errors"]), 2)
