"""A snapshot of format 1.

A part named `core` held [1, the shape of the ids' weights, the snapshot]. Each id had a part of its own.
"""

import math
from typing import Any

import numpy as np
from msgspec.msgpack import decode

from driftarm_policies.algorithms.base import Policy
from driftarm_policies.engine.snapshot import Counters, Snapshot
from driftarm_policies.model.amounts import AmountScale
from driftarm_policies.model.changes import ChangeDetector
from driftarm_policies.model.dense.kalman import STAMP_LENGTH
from driftarm_policies.model.dense.packed import packed_size
from driftarm_policies.model.dense.priors import FILTERS
from driftarm_policies.model.ensemble import LINEAR
from driftarm_policies.model.features.keys import hash_texts
from driftarm_policies.model.reward_model import RewardModel
from driftarm_policies.storage.codec import UnknownFormat
from driftarm_policies.storage.migrations.encoders import upgrade_encoder, upgrade_scales
from driftarm_policies.storage.migrations.format_1.dense_model import DenseModel
from driftarm_policies.storage.migrations.format_1.handing_over import hand_over
from driftarm_policies.storage.migrations.plain import Plain, array, typed, typed_snapshot
from driftarm_policies.storage.snapshots import (
    FORMAT,
    Parts,
)


def from_format_1(parts: Parts, policy: Policy[Any]) -> Snapshot[Any]:
    number, *rest = decode(parts[b"core"], type=list[Any])
    if number != 1:
        raise UnknownFormat("The snapshot", number, FORMAT)
    (count, width), old = rest
    if "glimpses" in old["memory"]:
        old["memory"]["samples"] = old["memory"].pop("glimpses")
    upgrade_scales(old["scaler"], old["memory"])
    counters = {name: old[name] for name in Counters.__struct_fields__ if name in old}
    fields = {"counters": counters, "state": old["state"], "restart_state": old["memory"]}
    snapshot = typed_snapshot(fields | {"scaler": old["scaler"]}, policy, [])
    snapshot.model.most_offered = snapshot.counters.most_actions
    _fill_model(snapshot.model, old["model"], [decode(parts[b"%d" % row]) for row in range(1, count)], width)
    return snapshot


def _fill_model(model: RewardModel, old: Plain, rows: list[Any], width: int) -> None:
    """The probit link becomes the hurdle, and the Gaussian link becomes the amounts with no hurdle."""
    filters, origin, keys = old["filters"], old["origin"], hash_texts([row[0] for row in rows])
    weights, noise, clocks = array(filters["table"])
    own, stamps = np.zeros((len(rows), FILTERS, packed_size(width))), np.zeros((len(rows), STAMP_LENGTH))
    model.history.now = old["encoder"]["now"]
    for row, (_, packed, stamp) in enumerate(rows):
        values, (*stamps[row], upside) = array(packed), array(stamp)
        own[row, :, : values.shape[-1]] = values
        model.note_ids(keys[row : row + 1], [upside], int(stamps[row, -1]))

    [part], model.replay = model.parts, None  # it kept no examples to learn again
    if old["probit"]:
        assert part.hurdle
        ensemble, part.has_zeros = part.hurdle, old["varied"] or old["first"] == 0
        ensemble.noise = 0.25  # the most that it can be. At 0, the first error would outweigh the prior.
        if origin:
            part.scale = AmountScale(origin, count=filters["seen"])
    else:
        ensemble, part.hurdle = part.amounts, None
        ensemble.noise = float(weights @ noise)
        reach = old["unit"] * (1 + 4 * math.sqrt(ensemble.noise))  # the range of the rewards was not kept
        part.scale = AmountScale(origin, old["unit"], low=-reach, high=reach)
    ensemble.seen = filters["seen"]
    detector = ChangeDetector(
        weights, np.zeros(FILTERS), *(filters[k] for k in ("seen", "settled", "alarmed_at"))
    )
    shared = array(filters["shared"]), array(filters["shared_stamp"])
    dense = DenseModel(old["probit"], old["encoder"], detector, noise, clocks, *shared, keys, own, stamps)
    ensemble.linear.encoder = typed(upgrade_encoder(old["encoder"]), type(ensemble.linear.encoder), [])
    ensemble.weights = np.eye(len(ensemble.weights))[LINEAR]
    hand_over(dense, ensemble, model)
