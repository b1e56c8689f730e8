"""Every kind of policy, and how the tests make a bandit of each."""

from driftarm_policies import Bandit
from driftarm_policies.config import BanditConfig

KINDS = sorted(BanditConfig.model_json_schema()["properties"]["policy"]["discriminator"]["mapping"])


def make(kind, *, min_probability=0.0, **policy):
    if kind == "adaptive":
        policy.pop("constants", None)  # it has no paper
    return Bandit({"policy": {"kind": kind, **policy}, "min_probability": min_probability}, seed=0)
