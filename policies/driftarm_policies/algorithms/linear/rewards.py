"""A robust scale for rewards, which also decides how much of each reward to believe.

A reward counts only as far as a fence around the mean, as a feature does in `scales.py`. But a rare large
reward may be all that matters, so each one that passes the usual fence moves the fence further out, for a
while. One huge reward then does nothing, and a large reward that recurs is soon believed whole.

So a spell of wrong rewards, such as cents sent for dollars, is believed too. The reward model knows it by its
end, when all rewards suddenly shrink. A regression would never outweigh it, and must start again.
"""

import math
from statistics import median_low

from msgspec import field

from driftarm_policies.maths.moments import CLIP, MEMORY, Moments
from driftarm_policies.model.design.scales import FAR, FIRST_RUNS

FIRST_REWARDS = 32  # before there is a fence
REACH_GROWTH = 4.0  # the fence moves out to this many times the largest reward believed
REACH_HALF_LIFE = 2_000  # rewards


class RewardScale(Moments, array_like=True, gc=False):
    """The moments are those of the rewards as believed."""

    first: list[float] = field(default_factory=list)  # the first rewards, with no two in a row alike
    has_fence: bool = False
    runs: int = 0  # rewards that differed from the one before
    last: float = 0.0
    step: float = 0.0  # the usual size of such a difference
    reach: float = 0.0  # how far out large rewards have moved the fence
    spells: int = 0  # those that had ended when it last looked

    def believe(self, reward: float, spells: int) -> tuple[float, bool]:
        """Take in one reward. Returns as much of it as is believed, and whether earlier ones were wrong."""
        mistaken, self.spells = spells > self.spells and self.count > 0, spells
        if mistaken:
            self._start_again(reach=0.0)
        elif not self.has_fence and self.count >= FIRST_REWARDS:
            mistaken = self._review_first(reward)
        if self.has_fence:
            reward = self._fenced(reward)
        elif not self.first or reward != self.last:
            self.first.append(reward)
        self.observe(reward)
        self.last = reward
        return reward, mistaken

    def recall(self, reward: float) -> float:
        """As much as is believed of a reward that was taken in before."""
        fence = max(CLIP * max(self.deviation, self.step), self.reach) if self.has_fence else math.inf
        return min(max(reward, self.mean - fence), self.mean + fence)

    def _review_first(self, reward: float) -> bool:
        """Set the fence if there is enough to go by, or start again if some of the first rewards were odd.

        Until now all were believed. With little noise, a few rewards cannot tell an odd one from a better
        action's, and a policy that disbelieved that would stay where it began.
        """
        centre = median_low(self.first)
        distances = sorted(abs(value - centre) for value in self.first if value != centre)
        if not distances:
            return False
        usual = distances[max(len(distances) - 1 - math.ceil(len(distances) / 8), 0)]
        fence = max(FAR * usual, self.reach)
        if distances[-1] > fence:
            self._start_again(reach=REACH_GROWTH * distances[-1])  # if it comes again so soon, it is real
            return True
        if len(self.first) >= FIRST_RUNS or abs(reward - centre) > fence:
            self.has_fence, self.runs, self.step = True, len(self.first), median_low(distances)
            self.reach = 0.0
        return False

    def _start_again(self, reach: float) -> None:
        self.count, self.mean, self.deviation = 0, 0.0, 0.0
        self.first, self.has_fence, self.reach = [], False, reach

    def _fenced(self, reward: float) -> float:
        usual, gap = CLIP * max(self.deviation, self.step), reward - self.mean
        self.reach *= 0.5 ** (1 / REACH_HALF_LIFE)
        if abs(gap) > usual:
            if abs(gap) > (fence := max(usual, self.reach)):
                reward = self.mean + math.copysign(fence, gap)
            self.reach = max(self.reach, REACH_GROWTH * abs(reward - self.mean))
        if reward != self.last:
            self.runs += 1
            self.step += (min(abs(reward - self.last), usual) - self.step) / min(self.runs, MEMORY)
        return reward
