"""Critical values of Student's t distribution, for a whole number of degrees of freedom."""

import math
from functools import cache


@cache
def critical_value(confidence: float, degrees: int) -> float:
    """The t for which P(|T| < t) equals `confidence`. For 0.95 and 4 degrees of freedom, it is 2.776."""
    # Writing t = sqrt(degrees) * tan(angle) gives a bounded range to bisect.
    low, high = 0.0, math.pi / 2
    while low < (angle := (low + high) / 2) < high:
        if _central_probability(angle, degrees) < confidence:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees) * math.tan(angle)


def _central_probability(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) * tan(angle)).

    In terms of the angle, the density is proportional to cos^(degrees - 1). Integrating by parts lowers that
    power by two at a time, which leaves a finite sum of powers of the cosine.
    """
    sine, cosine, odd = math.sin(angle), math.cos(angle), degrees % 2
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + sine * total) if odd else sine * total
