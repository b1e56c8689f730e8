"""What the join keeps in Redis for a decision, and for how long."""

from concurrent.futures import ThreadPoolExecutor

from driftarm.redis.keys import key
from tests.support import AB, eventually

WINDOW = 1_000
FOR_OPEN_DECISIONS = (
    "records outcomes closing expiring by_key keys_of sticky sticky_ends dictionaries dictionary_ends"
)


def test_nothing_is_left_once_the_ids_are_free(clocked):
    name, service = clocked.new_bandit({"rewards": {"window_seconds": WINDOW}}), clocked.service
    for unit in range(20):
        service.decide(name, unit=unit % 5, sticky=unit % 7)
    reply = service.post("/reward", json={"bandit": name, "unit": 4, "reward": 1, "reward_id": "order 1"})
    assert service.get(f"/bandits/{name}/decisions/{reply.json()['id']}").json()["reward"] == 1
    keys = [key(name, each) for each in FOR_OPEN_DECISIONS.split()]
    assert clocked.store.exists(*keys) == len(keys)
    for _ in range(2):  # a trial outlasts its last lesson
        clocked.advance(3 * WINDOW)
        service.settled(name)
    eventually(lambda: not clocked.store.exists(*keys))


def test_tries_of_one_reward_that_race_with_new_decisions_count_once(service, replica, new_bandit):
    name = new_bandit({"rewards": {"aggregation": "sum"}})

    def decide_and_reward(turn):
        each = (service, replica)[turn % 2]
        body = {"bandit": name, "unit": "u", "reward": 1, "reward_id": f"{turn // 4}"}
        each.decide(name, unit="u")
        return eventually(lambda: (reply := each.post("/reward", json=body)).is_success and reply.json())

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(decide_and_reward, range(80)))
    assert all(len({reply["id"] for reply in replies[start : start + 4]}) == 1 for start in range(0, 80, 4))
    assert service.settled(name)["reward_sum"] == 20


def test_a_backup_takes_rewards_by_unit_and_goes_on_with_its_trials(service, new_bandit):
    source, target = new_bandit({"rewards": {"events": {"order": {"aggregation": "sum"}}}}), new_bandit()
    decision = service.decide(source, unit="u", sticky="s")
    order = {"unit": "u", "event": "order", "reward": 2, "reward_id": "1"}
    service.post("/reward", json={"bandit": source, **order})
    service.put(
        f"/bandits/{target}/backup", content=service.get(f"/bandits/{source}/backup").content
    ).raise_for_status()
    repeat = service.decide(target, AB, unit="u", sticky="s")
    assert (repeat["action"], repeat["probability"]) == (decision["action"], 1)
    orders = [{"bandit": target, **order, "reward_id": reward_id} for reward_id in "12"]
    assert service.post("/reward/batch", json={"requests": orders}).json()["results"] == [
        {"status": "duplicate", "id": decision["id"]},
        {"status": "accepted", "id": repeat["id"]},
    ]
    stats = service.settled(target)
    assert (stats["reward_sum"], stats["events"]) == (4, {"order": {"decisions": 2, "total": 4}})


def test_a_record_that_gains_a_deadline_loses_its_expiry(clocked):
    name = clocked.new_bandit(
        {"rewards": {"window_seconds": WINDOW, "default_reward": None, "aggregation": "sum"}}
    )
    clocked.service.reward(name, clocked.service.decide(name)["id"], 1)
    clocked.advance(3 * WINDOW)
    assert clocked.service.settled(name)["set_aside"] == 0 and len(clocked.service.joined_log(name)) == 1
