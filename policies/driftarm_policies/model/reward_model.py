"""The reward model. `adaptive` decides by it, and it watches every other policy.

It reads the features once, for one hurdle model or for the sum of two: one of gains, and one of losses. The
rest of the package uses only this file.
"""

import numpy as np
from msgspec import Struct, field

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.maths.golden import golden_fraction
from driftarm_policies.model.action_history import ActionHistory
from driftarm_policies.model.features.entries import Entries
from driftarm_policies.model.features.featurizer import Featurizer
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.model.features.keys import hash_texts
from driftarm_policies.model.features.projection import Projection
from driftarm_policies.model.hurdle import NOISE, TRIAL, HurdleModel, reshaped
from driftarm_policies.model.local import MAX_IDS
from driftarm_policies.model.members import DEVIATION, EXPLORATION_STD, MEAN, Inputs, Offered, Played
from driftarm_policies.model.replay import Example, Replay
from driftarm_policies.model.signs import Signs
from driftarm_policies.offers.forms import Choice, Description, NamedChoice
from driftarm_policies.state import Stored

ID_SURPLUS = 3  # ids are few while those in use are at most this many times those offered at once
FEW_IDS = 16  # and this many are few, however few are offered
YOUTH = 32  # rewards, for which the ids offered count as in use, and not only those played
SAME_CHANGE = 100  # rewards; changes that are found this close together are reported as one

RARE_VALUES = "(rare values)"  # named in a warning, once the least recently seen are giving way


class Forecast(Struct, gc=False):
    """For each offered action, in the rewards' units."""

    mean: Array
    deviation: Array  # of the mean
    exploration_std: Array  # the deviation to explore by; smaller where the probit link overstates it
    noise: Array  # the deviation of one reward
    history: Array  # as `ActionHistory.recall` gives it; it has no columns unless the actions have ids
    known_ids: int

    def among(self, kept: list[int]) -> "Forecast":
        """For just these of the actions, which have ids or vectors."""
        rows = np.array((self.mean, self.deviation, self.exploration_std, self.noise)).take(kept, axis=1)
        history = self.history.take(kept, axis=1) if self.history.size else self.history
        return Forecast(rows[0], rows[1], rows[2], rows[3], history, self.known_ids)


class RewardModel(Stored):
    featurizer: Featurizer = field(default_factory=Featurizer)
    parts: list[HurdleModel] = field(default_factory=lambda: [HurdleModel()])  # whose forecasts add up
    signs: Signs = field(default_factory=Signs)
    replay: Replay | None = field(default_factory=Replay)  # while it is young
    projection: Projection | None = field(default_factory=Projection)  # until the ids prove too many
    most_offered: int = 1
    history: ActionHistory = field(default_factory=ActionHistory)
    changed_at: int = -SAME_CHANGE

    @property
    def varied(self) -> bool:
        """Whether two rewards have differed. Nothing has a scale before then."""
        return any(part.varied for part in self.parts)

    @property
    def spells(self) -> int:
        """How often rewards have been far too large for a while."""
        return sum([part.units.spells for part in self.parts])

    @property
    def counts_offered_ids(self) -> bool:
        """The members for few ids are large, and a few offers show what takes dozens of rewards to."""
        return self.projection is not None and self.history.now < YOUTH

    def note_offer(self, description: Description) -> None:
        """Call it before learning the offer's reward."""
        if self.counts_offered_ids and (named := description.named()):
            self.most_offered = max(self.most_offered, len(named.ids))
            ids = {*self.history.first_offered, *hash_texts(named.ids[: MAX_IDS + 1]).tolist()}
            self.history.first_offered = sorted(ids)
            if self._are_many(len(ids)):
                self._drop_members_for_few_ids()

    def forecast(self, description: Description) -> Forecast | None:
        if not (parts := [part for part in self.parts if part.varied]):
            return None
        offered = self._offered(description)
        rows = parts[0].forecast(offered)
        for part in parts[1:]:
            more = part.forecast(offered)
            rows[MEAN], rows[DEVIATION:] = rows[MEAN] + more[MEAN], np.hypot(rows, more)[DEVIATION:]
        history, known_ids = self.history.recall(offered.ids), self.history.ids.count
        return Forecast(rows[MEAN], rows[DEVIATION], rows[EXPLORATION_STD], rows[NOISE], history, known_ids)

    def sample(self, description: Description, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Draws of the actions' mean rewards, from the posterior widened by `spread`."""
        offered = self._offered(description)
        first, *others = [part.sample(offered, count, spread, rng) for part in self.parts if part.varied]
        return sum(others, first)

    def learn(
        self,
        choice: Choice,
        reward: float | None,
        offered: int,
        before: float | None = None,
        *,
        expects_zeros: bool = False,
    ) -> bool:
        """Fold in the reward for one of `offered` actions, and say whether the world has changed.

        It takes the place of any reward that was learned `before` for this decision. None takes that back.
        """
        now = self.history.now = self.history.now + 1
        self.most_offered = max(self.most_offered, offered)
        played, evidence, changed = self._played(choice), list[float](), False
        for part in self.parts:
            changed |= part.learn(played, reward, before, evidence, expects_zeros=expects_zeros)
        self.signs.take(reward, before)
        if now >= TRIAL:
            self.parts = reshaped(self.parts, self.signs)
        # Learning in another order would undo what has been learned of a change. Rewards that are never zero
        # gain nothing by it, and if they have no noise it leads to false alarms.
        may_replay = not changed and self.parts[0].hurdle is not None
        if self.replay and may_replay and isinstance(choice, NamedChoice) and choice.id:
            example = Example(
                int(played.ids[0]), self.featurizer.hashed([choice.context, choice.features]), reward
            )
            self._replay(self.replay, example, before, expects_zeros=expects_zeros)
        else:
            self.replay = None
        if len(played.ids):
            self.note_id(played.ids[0], sum(evidence), now)
        if self.history.first_offered and not self.counts_offered_ids:
            self.history.first_offered = []
        if is_news := changed and now - self.changed_at >= SAME_CHANGE:
            self.changed_at = now
        return is_news

    def note_id(self, key: int, evidence: float, when: int) -> None:
        """Record that an id was rewarded, with this evidence of its upside."""
        is_new = self.history.note(key, evidence, when)
        if is_new and self.projection and self._are_many(self.history.recent_ids()):
            self._drop_members_for_few_ids()

    def forget(self) -> None:
        """Start again, keeping only the features' scales."""
        self.parts, self.signs, self.replay = [HurdleModel()], Signs(), Replay()
        self.history, self.changed_at = ActionHistory(), -SAME_CHANGE
        self.projection = self.projection or Projection()

    def crowded_features(self) -> list[str]:
        """Those that are not learned in full."""
        is_full = any(table.is_full for table in self.hash_tables())
        return self.featurizer.crowded_features() + [RARE_VALUES] * is_full

    def hash_tables(self) -> list[HashTable]:
        """Those that grow with the features."""
        members = [ensemble.sparse for part in self.parts for ensemble in part.ensembles]
        members += [part.amounts.log_normal.logs for part in self.parts if part.amounts.log_normal]
        return [
            self.featurizer.features,
            *(table for member in members for table in (member.weights, member.groups)),
        ]

    def _are_many(self, ids: int) -> bool:
        return ids > min(max(ID_SURPLUS * self.most_offered, FEW_IDS), MAX_IDS)

    def _drop_members_for_few_ids(self) -> None:
        self.projection = None
        for ensemble in (ensemble for part in self.parts for ensemble in part.ensembles):
            ensemble.per_action = ensemble.local = None

    def _replay(self, replay: Replay, newest: Example, before: float | None, *, expects_zeros: bool) -> None:
        for example, amended in replay.take(newest, before, self.parts):
            played = Played(few_ids=self.projection is not None)
            self._read(played, np.array([example.id]), self.featurizer.scaled(example.features))
            for part in replay.successors:
                part.learn(played, example.reward, amended, [], expects_zeros=expects_zeros)
        self.parts = replay.hand_over() or self.parts
        if replay.is_over:
            self.replay = None

    def _offered(self, description: Description) -> Offered:
        offered = Offered(description, few_ids=self.projection is not None)
        if named := description.named():
            self._read(offered, hash_texts(named.ids), self.featurizer.encode(named.context, named.features))
        return offered

    def _read(self, inputs: Inputs, ids: Indices, entries: Entries) -> None:
        inputs.ids, inputs.entries = ids, entries
        if self.projection:
            inputs.point, inputs.has_numbers = self.projection.point(entries)
            inputs.spread = self.projection.variance

    def _played(self, choice: Choice) -> Played:
        played = Played(choice, few_ids=self.projection is not None)
        if named := choice.named_choice(golden_fraction(self.history.now)):
            played.ids = hash_texts([named.id] if named.id else [])
            entries = played.entries = self.featurizer.learn(named.context, named.features, named.sample)
            if self.projection:
                played.point, played.has_numbers = self.projection.learn(entries)
                played.spread = self.projection.variance
        return played
