"""Whether this code shows all that a release showed. It may show more."""

import math

# Lift now counts a unit from its decision on, and not from its reward. So with decisions open, only its
# counts are as they were. The test of the stored samples checks the estimate.
ESTIMATES = {"mean", "lift", "low", "high", "difference", "difference_low", "difference_high"}
# The members of `adaptive` have changed, so what they had learned gives slightly other forecasts. The most
# seen in 50 young bandits is 0.07. `earnings.py` checks that it plays as well.
CONVERTING = 0.15
# Two learners cut one backlog into different batches, which moves the model. The most seen is 0.0006.
BATCHING = 0.01


def differences(found, expected, path, leeway):
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected.keys() - (ESTIMATES if "/lift" in path else set()):
            yield from differences(found.get(key), expected[key], f"{path}/{key}", leeway)
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for place, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, f"{path}/{place}", leeway)
    elif found != expected and not _are_close(found, expected, leeway if "/play" in path else 0):
        yield f"{path} is {found!r:.200}, and should be {expected!r:.200}"


def check_same(title, found, expected, cases=(), leeway=CONVERTING):
    """Those of `cases` that are `adaptive` may differ by `leeway` in how they play."""
    adaptive = {case.name for case in cases if case.policy["kind"] == "adaptive"}
    wrong = [
        difference
        for name, each in expected.items()
        for difference in differences(found.get(name), each, f"/{name}", leeway * (name in adaptive))
    ]
    assert not wrong, "\n".join([f"{title}: {len(wrong)} differences", *wrong[:20]])
    print(f"{title}: all {len(expected)} bandits agree.")


def _are_close(found, expected, leeway):
    are_floats = isinstance(found, float) and isinstance(expected, float)
    return are_floats and math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-6 + leeway)
