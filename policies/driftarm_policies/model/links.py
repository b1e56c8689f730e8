"""How a normal belief about a score meets one observed target, under the probit link and the Gaussian."""

import math

from driftarm_policies.jit.compiled import subroutine

TAIL = 10.0  # degrees of freedom of the Student-t by which Gaussian forecasts are scored
NOISE_RATE = 0.003  # at which an estimate of the noise forgets
# With no noise, the least error of a model would look like a change. So the noise's variance has this floor,
# which is a share of the targets' variance in the sparse member. The dense members take that variance as 1.
LEAST_NOISE = 1e-4
MOST_EXPLORED = 0.1

# In deviations, of a target that is taken back. Or else each of a run of amendments would enlarge the next.
MOST_SURPRISE = 2.0

Step = tuple[float, float, float]


@subroutine
def probit_update(mean: float, variance: float, y: float, before: float, weight: float) -> Step:
    """Match the moments of the exact posterior. Returns the step, the shrinkage and the likelihood of `y`.

    A weight whose covariance with the score is c moves by step c, and loses shrinkage c^2 of its variance.
    A target with a `weight` is met so many times, since one step as long would overshoot (Karampatziakis and
    Langford 2011).
    """
    step, shrinkage, likelihood = _probit_step(mean, variance, y, math.inf)
    for _ in range(1, int(weight)):
        rest = 1 - shrinkage * variance
        again = _probit_step(mean + step * variance, rest * variance, y, math.inf)
        step, shrinkage = step + rest * again[0], shrinkage + rest**2 * again[1]
        likelihood *= again[2]
    return _amended((step, shrinkage, likelihood), _probit_step(mean, variance, before, MOST_SURPRISE))


@subroutine
def gaussian_update(mean: float, spread: float, unit: float, y: float, before: float) -> Step:
    """The same, where the target's variance is `spread` times `unit`, and the weights' are in that unit."""
    return _amended(_gaussian_step(mean, spread, unit, y), _gaussian_step(mean, spread, unit, before))


@subroutine
def mean_square(old: float, rate: float, error: float, error_before: float) -> float:
    """A running mean of squared errors. An amended error takes the place of the earlier one."""
    if math.isnan(error):
        return old
    if math.isnan(error_before):
        return old + rate * (error**2 - old)
    return max(old + rate * (error**2 - error_before**2), old / 2, rate * error**2)


@subroutine
def _amended(new: Step, old: Step) -> Step:
    """Certainty is never taken back, since drift may have done that already."""
    return new[0] - old[0], max(new[1] - old[1], 0.0), new[2]


@subroutine
def _probit_step(mean: float, variance: float, y: float, most_surprise: float) -> Step:
    if math.isnan(y):
        return 0.0, 0.0, 1.0
    sign, spread = 2 * y - 1, 1 + variance
    z = max(sign * mean / math.sqrt(spread), -most_surprise)
    hazard = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / normal_cdf(z) if z > -30 else -z
    return sign * hazard / math.sqrt(spread), min(hazard * (hazard + z), 0.999) / spread, normal_cdf(z) + 1e-4


@subroutine
def _gaussian_step(mean: float, spread: float, unit: float, y: float) -> Step:
    """The likelihood lacks a constant factor. Its tails are heavy, so an outlier does not pass for drift."""
    if math.isnan(y):
        return 0.0, 0.0, 1.0
    variance = spread * unit
    likelihood = (1 + (y - mean) ** 2 / variance / TAIL) ** (-(TAIL + 1) / 2) / math.sqrt(variance)
    return (y - mean) / spread, 1 / spread, likelihood + 1e-300


@subroutine
def probability(mean: float, variance: float) -> tuple[float, float, float]:
    """The mean of Phi(w) for a normal w, a close approximation to its variance, and one to explore by."""
    z, rho = mean / math.sqrt(1 + variance), variance / (1 + variance)
    spread = math.asin(rho) / (2 * math.pi) * math.exp(-z * z / (1 + rho / 2))
    return normal_cdf(z), spread, spread * explored_share(variance)


@subroutine
def explored_share(variance: float) -> float:
    """A score is very unsure where many weights are, and one more reward then teaches little of any of them.

    So for exploring, its variance counts only up to about `MOST_EXPLORED` times the noise's.
    """
    return 1 / (1 + variance / MOST_EXPLORED)


@subroutine
def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2
