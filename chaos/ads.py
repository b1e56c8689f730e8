"""A bandit with budgets and a cap, and the check that no fault has let either be passed."""

from collections import Counter

AMOUNTS = {f"campaign{i}": 2 * i + 1 for i in range(8)}  # so that they run out one by one, all through a run
CAP, UNITS = {"count": 3, "seconds": 3_600}, 8


def put_budgets(send):
    """Afresh. `send` takes a method, a path and a body."""
    budgets = [{"id": id, "amount": amount, "charge": "decision"} for id, amount in AMOUNTS.items()]
    budgets.append({"id": "sales", "amount": 1e15})
    for budget in budgets:
        send("DELETE", f"/bandits/ads/budgets/{budget['id']}", None)
    send("PUT", "/bandits/ads/budgets", {"budgets": budgets})


def question(rng):
    actions = [{"id": id, "budget": id} for id in (*rng.sample(list(AMOUNTS), 2), "sales")]
    return {
        "actions": [*actions, {"id": "capped", "cap": CAP}, {"id": "house"}],
        "unit": rng.randrange(UNITS),
    }


def problems(service, given, log):
    """`given` has the unit and the action of every answer that a client got, recorded or not."""
    spent = {each["id"]: each["spent"] for each in service.get("/bandits/ads/budgets").json()["budgets"]}
    counts = Counter(action for _, action in given)
    for id, amount in AMOUNTS.items():
        if not counts[id] <= spent[id] <= amount:
            yield f"{id} was given {counts[id]} times, and has spent {spent[id]} of {amount}"
    for unit, count in Counter(unit for unit, action in given if action == "capped").items():
        if count > CAP["count"]:
            yield f"unit {unit} had the capped action {count} times"
    if spent["sales"] != (sold := sum(entry["reward"] for entry in log if entry["action"] == "sales")):
        yield f"sales had rewards of {sold}, and was charged {spent['sales']}"
