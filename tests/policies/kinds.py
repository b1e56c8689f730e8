"""Every kind of policy, and how the tests make a bandit of each."""

from pathlib import Path
from tempfile import TemporaryDirectory

from driftarm_policies import Bandit
from driftarm_policies.config import BanditConfig
from driftarm_policies.local.saving import read_bandit
from driftarm_policies.storage.snapshots import load_snapshot

_SCHEMA = BanditConfig.model_json_schema()
_DEFINITIONS = {
    kind: _SCHEMA["$defs"][reference.rpartition("/")[2]]
    for kind, reference in _SCHEMA["properties"]["policy"]["discriminator"]["mapping"].items()
}
KINDS = sorted(_DEFINITIONS)
EXPERT_KINDS = [kind for kind in KINDS if "experts" in _DEFINITIONS[kind]["properties"]]

# Each expert picks a place among the sorted ids, given whether the context has a certain value.
EXPERTS = {"first": (0, 0), "second": (1, 1), "last": (-1, -1), "last if": (0, -1), "first if": (-1, 0)}


def policy_of(kind, **settings):
    if kind == "adaptive":
        settings.pop("constants", None)  # it has no paper
    return {"kind": kind, **({"experts": list(EXPERTS)} if kind in EXPERT_KINDS else {}), **settings}


def advice_for(kind, actions, context=None):
    """The fields that `kind` needs in a request, beyond those that every policy takes."""
    if kind not in EXPERT_KINDS:
        return {}
    ids = sorted(action["id"] for action in actions)
    cue = any(value is True or str(value) == "desktop" for value in (context or {}).values())
    advice = {name: ids[places[cue] % len(ids)] for name, places in EXPERTS.items()}
    # With two actions, the second is the last, and would tip the balance.
    return {"advice": advice | ({"second": dict.fromkeys(ids, 0.5)} if len(ids) == 2 else {})}


def with_advice(bandit, kind):
    """`bandit`, made to add the advice that `kind` needs to each request."""
    if kind in EXPERT_KINDS:
        plain = bandit.decide
        bandit.decide = lambda actions, context=None, **fields: plain(
            actions=actions, context=context, **fields, **advice_for(kind, actions, context)
        )
    return bandit


def make(kind, *, min_probability=0.0, **settings):
    config = {"policy": policy_of(kind, **settings), "min_probability": min_probability}
    return with_advice(Bandit(config, seed=0), kind)


def saved(bandit):
    """What `bandit.save` writes."""
    with TemporaryDirectory() as folder:
        bandit.save(path := Path(folder, "bandit"))
        return read_bandit(path)


def snapshot_of(bandit):
    stored = saved(bandit)
    return load_snapshot(stored.snapshot, BanditConfig.parse(stored.config).policy)
