"""How many of the latest rewards were losses, zeros and gains. The reward model takes its shape from that."""

from msgspec import field

from driftarm_policies.state import Stored

MEMORY = 256  # rewards
LEAST_ZEROS = 1 / 4  # of the rewards, for a zero to be taken as nothing having happened
LEAST_OF_EACH_SIGN = 2.5  # three recent ones, which have faded a little

LOSSES, ZEROS, GAINS = range(3)


class Signs(Stored):
    counts: list[float] = field(default_factory=lambda: [0.0] * 3)

    @property
    def has_many_zeros(self) -> bool:
        return self.counts[ZEROS] > LEAST_ZEROS * sum(self.counts)

    @property
    def zeros_per_other(self) -> float:
        return self.counts[ZEROS] / (self.counts[LOSSES] + self.counts[GAINS] + 1)

    @property
    def has_gains_and_losses(self) -> bool:
        return min(self.counts[LOSSES], self.counts[GAINS]) >= LEAST_OF_EACH_SIGN

    @property
    def is_mostly_gains(self) -> bool:
        return self.counts[GAINS] >= self.counts[LOSSES]

    def take(self, reward: float | None, before: float | None, weight: int) -> None:
        if before is None:
            (losses, zeros, gains), kept = self.counts, 1 - weight / MEMORY
            self.counts = [kept * losses, kept * zeros, kept * gains]
        else:
            self.counts[_sign(before)] = max(self.counts[_sign(before)] - 1, 0.0)
        if reward is not None:
            self.counts[_sign(reward)] += weight


def _sign(reward: float) -> int:
    return GAINS if reward > 0 else LOSSES if reward < 0 else ZEROS
