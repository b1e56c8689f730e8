"""The policies. To add one, write its file and name it in `AnyPolicy`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from driftarm_policies.algorithms.adaptive import Adaptive
from driftarm_policies.algorithms.corral import Corral
from driftarm_policies.algorithms.elimination import Elimination
from driftarm_policies.algorithms.exp4 import Exp4
from driftarm_policies.algorithms.linucb import LinUCB
from driftarm_policies.algorithms.squarecb import SquareCB
from driftarm_policies.algorithms.suplinucb import SupLinUCB

DefaultPolicy = Adaptive


def _with_default_kind(fields: Any) -> Any:
    return {"kind": DefaultPolicy().kind, **fields} if isinstance(fields, dict) else fields


AnyPolicy = Annotated[
    Adaptive | SupLinUCB | SquareCB | Corral | LinUCB | Exp4 | Elimination,
    Field(discriminator="kind"),
    BeforeValidator(_with_default_kind),
]
