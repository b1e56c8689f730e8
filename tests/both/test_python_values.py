"""Python's own types give what their plain values give, in process and through either client."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import MappingProxyType
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from driftarm.client import AsyncClient, Client, Refused
from driftarm_policies import Bandit
from driftarm_policies.api.errors import InvalidInput
from driftarm_policies.api.messages import DecideRequest, from_python
from tests.support import AB, free_port

DAY = 1_706_659_200
VALUES = [
    (Decimal("84.20"), 84.2),
    (Fraction(1, 4), 0.25),
    (np.float32(0.5), 0.5),
    (np.longdouble(0.5), 0.5),
    (np.int64(3), 3),
    (np.True_, True),
    (np.array([[1, 2]]), [[1, 2]]),
    (pd.Series(["x", None]), ["x", None]),
    (pd.Series({"age": 31, "city": np.nan}), {"age": 31, "city": None}),
    (MappingProxyType({"tags": {"x"}}), {"tags": ["x"]}),
    *((each, None) for each in (np.nan, -np.nan, Decimal("NaN"), pd.NA, pd.NaT, np.datetime64("NaT", "s"))),
    (pd.Timestamp("2024-01-31 01:00+01:00"), DAY),
    (pd.Timestamp("2024-01-31"), DAY),
    (np.datetime64("2024-01-31", "ns"), DAY),
    (datetime(2024, 1, 31), DAY),
    (datetime(2024, 1, 31, tzinfo=UTC), DAY),
    (date(2024, 1, 31), DAY),
    *((each, 60) for each in (timedelta(minutes=1), pd.Timedelta("1min"), np.timedelta64(60 * 10**9, "ns"))),
    (UUID(int=0), "00000000-0000-0000-0000-000000000000"),
    (Enum("Tier", {"GOLD": "gold"}).GOLD, "gold"),
]
CONTEXT, PLAIN = ({f"x{i}": pair[side] for i, pair in enumerate(VALUES)} for side in (0, 1))
ACTION = {"id": np.str_("a"), "payoff": Decimal("2.5"), "ends": pd.Timestamp("2099-01-31", tz="UTC")}


@pytest.mark.parametrize(("value", "plain"), VALUES)
def test_one_value_among_plain_ones_is_converted(value, plain):
    assert from_python({"context": {"x": value}}, DecideRequest).context == {"x": plain}


def test_in_process():
    bandit = Bandit({"min_probability": Decimal("0.01")})
    bandit.put_actions([ACTION | {"spend": np.nan}])
    decision = bandit.decide(id="d", actions=np.array(["a"]), context=CONTEXT, unit=Decimal(17))
    # A retry is refused unless it is the same request.
    assert bandit.decide(id="d", actions=["a"], context=dict(PLAIN), unit=17).action == decision.action == "a"
    bandit.reward(unit=np.int64(17), reward=True)
    assert bandit.stats.reward_sum == 2.5  # times the payoff


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_through_a_client(kind, service, new_bandit):
    client = kind(service.url, bandit=(name := new_bandit()), timeout=20)
    with asyncio.Runner() as runner:
        done = runner.run if kind is AsyncClient else lambda result: result
        done(client.put_actions([ACTION]))
        for reward in (True, np.True_, Decimal("0.5")):
            decision = done(client.decide(actions=np.array(["a"]), context=CONTEXT, unit=np.int64(17)))
            assert done(client.reward(decision.id, reward)) == "accepted"
        done(client.aclose() if kind is AsyncClient else client.close())
    assert service.settled(name)["reward_sum"] == (1 + 1 + 0.5) * 2.5
    assert service.get(f"/bandits/{name}/decisions/{decision.id}").json()["context"] == PLAIN
    stored = service.get(f"/bandits/{name}/actions").json()["actions"]
    assert stored == [{"id": "a", "payoff": 2.5, "ends": "2099-01-31T00:00:00Z"}]


@pytest.mark.parametrize("missing", [np.nan, Decimal("NaN"), pd.NA])
def test_a_nan_is_refused_where_null_has_a_meaning(missing, service, new_bandit):
    with pytest.raises(InvalidInput, match="max_loss"):
        Bandit({"rollout": {"share": 0.5, "max_loss": missing}})
    config = {"rewards": {"events": {"order": {}}}}  # with no `reward`, an event earns 1
    with Client(service.url, bandit=new_bandit(config), timeout=20) as client:
        for player, refusal in (Bandit(config), InvalidInput), (client, Refused):
            with pytest.raises(refusal, match="reward"):
                player.reward(player.decide(actions=AB).id, missing, event="order")


def test_a_fallback_is_converted_too():
    with Client(f"http://127.0.0.1:{free_port()}", retries=0) as client:
        decision = client.decide(actions=AB, slots=np.int64(2), fallback=np.array(["b", "a"]))
    assert [slot.action for slot in decision.slots] == ["b", "a"]


def test_the_route_itself_takes_no_boolean_reward(service, new_bandit):
    decision = service.decide(name := new_bandit())
    reply = service.post("/reward", json={"bandit": name, "id": decision["id"], "reward": True})
    assert reply.status_code == 422
