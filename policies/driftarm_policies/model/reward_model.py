"""The reward model. `adaptive` decides by it, and it watches every other policy.

It reads the features once, for one hurdle model or for the sum of two: one of gains, and one of losses. The
rest of the package uses only this file.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple

from driftarm_policies.arrays import Array, Indices
from driftarm_policies.maths.golden import golden_fraction
from driftarm_policies.model.action_history import ActionHistory
from driftarm_policies.model.features.featurizer import Featurizer
from driftarm_policies.model.features.hashing import HashTable
from driftarm_policies.model.features.keys import hash_texts
from driftarm_policies.model.features.projection import Projection
from driftarm_policies.model.hurdle import NOISE, TRIAL, HurdleModel, reshaped
from driftarm_policies.model.local import MAX_IDS
from driftarm_policies.model.members import DEVIATION, EXPLORATION_STD, MEAN, Offered, Played, Rewarded
from driftarm_policies.model.replay import Example, Replay
from driftarm_policies.model.signs import Signs
from driftarm_policies.offers.forms import Choice, Description, Named, NamedChoice, VectorChoice, Vectors
from driftarm_policies.state import Stored

ID_SURPLUS = 3  # ids are few while those in use are at most this many times those offered at once
FEW_IDS = 16  # and this many are few, however few are offered
YOUTH = 32  # rewards, for which the ids offered count as in use, and not only those played
SAME_CHANGE = 100  # rewards; changes that are found this close together are reported as one
# A larger offer is forecast alone. It would gain little, and a batch would take much memory.
MAX_SHARED_TERMS = 1_024
MAX_BATCH = 128  # rewards. One member's alarm reaches the others only at the end of a batch.

RARE_VALUES = "(rare values)"  # named in a warning, once the least recently seen are giving way


class Forecast(Struct, gc=False):
    """For each offered action, in the rewards' units."""

    mean: Array
    deviation: Array  # of the mean
    exploration_std: Array  # the deviation to explore by; smaller where the probit link overstates it
    noise: Array  # the deviation of one reward
    idle: Array  # this and `upside` are the rows of `ActionHistory.recall`, and are empty if there are no ids
    upside: Array
    known_ids: int

    def among(self, kept: list[int]) -> "Forecast":
        """For just these of the actions, which have ids or vectors."""
        places, rows = np.array(kept, np.int64), astuple(self)[:-1]
        mean, deviation, std, noise, idle, upside = [row[places] if len(row) else row for row in rows]
        return Forecast(mean, deviation, std, noise, idle, upside, self.known_ids)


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
    def zeros_per_other(self) -> float:
        """Among the latest rewards. It is 0 unless a zero can have a weight, which takes a grown hurdle."""
        is_ready = not self.replay and all(part.hurdle for part in self.parts)
        return self.signs.zeros_per_other if is_ready else 0.0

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
        return self._forecast_alike([description])[0] if self.varied else None

    def forecast_all(self, descriptions: list[Description]) -> Sequence[Forecast | None]:
        """What `forecast` gives for each, in less time."""
        if not self.varied:
            return [None] * len(descriptions)
        runs = groupby(descriptions, self._form_of)
        return [forecast for _, alike in runs for forecast in self._forecast_alike(list(alike))]

    def sample(self, description: Description, count: int, spread: float, rng: np.random.Generator) -> Array:
        """Draws of the actions' mean rewards, from the posterior widened by `spread`."""
        offered = self._offered([description])
        first, *others = [part.sample(offered, count, spread, rng) for part in self.parts if part.varied]
        return sum(others, first)

    def batch_length(self, waiting: Sequence[Rewarded]) -> int:
        """How many of the first of these it can learn at once. A young model changes its shape too often."""
        if len(waiting) == 1 or self.replay or self.history.now < TRIAL:
            return 1
        _, alike = next(groupby(waiting[:MAX_BATCH], lambda each: _form_of_choice(each.choice)))
        return len(list(alike))

    def learn(self, batch: Sequence[Rewarded], *, expects_zeros: bool = False) -> bool:
        """Fold in a batch that `batch_length` allows, and say whether the world has changed."""
        played, evidence, changed = self._played([each.choice for each in batch]), [0.0] * len(batch), False
        now = self.history.now = self.history.now + len(batch)
        for part in self.parts:
            changed |= part.learn(played, batch, evidence, expects_zeros=expects_zeros)
        for each in batch:
            self.signs.take(each.reward, each.before, each.weight)
            self.most_offered = max(self.most_offered, each.offered)
        if now >= TRIAL:
            self.parts = reshaped(self.parts, self.signs)
        # Learning in another order would undo what has been learned of a change. Rewards that are never zero
        # gain nothing by it, and if they have no noise it leads to false alarms.
        if self.replay and not changed and self.parts[0].hurdle and len(played.ids):
            self._replay(self.replay, int(played.ids[0]), batch[0], expects_zeros=expects_zeros)
        else:
            self.replay = None
        if len(played.ids):
            self.note_ids(played.ids, evidence, now)
        if self.history.first_offered and not self.counts_offered_ids:
            self.history.first_offered = []
        if is_news := changed and now - self.changed_at >= SAME_CHANGE:
            self.changed_at = now
        return is_news

    def note_ids(self, ids: Indices, evidence: list[float], last: int) -> None:
        """Record that these were rewarded, up to the round `last`, each with this evidence of its upside."""
        any_new = self.history.note(ids, evidence, last)
        if any_new and self.projection and self._are_many(self.history.recent_ids()):
            self._drop_members_for_few_ids()

    def forget(self) -> None:
        """Start again, keeping only the features' scales."""
        self.parts, self.signs, self.replay = [HurdleModel()], Signs(), Replay()
        self.history, self.changed_at = ActionHistory(), -SAME_CHANGE
        self.projection = self.projection or Projection()

    def crowded_features(self) -> list[str]:
        """Those that are not learned in full."""
        is_full = any(table.is_full for table in self._hash_tables())
        return self.featurizer.crowded_features() + [RARE_VALUES] * is_full

    def _hash_tables(self) -> list[HashTable]:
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

    def _replay(self, replay: Replay, key: int, newest: Rewarded, *, expects_zeros: bool) -> None:
        choice = newest.choice
        assert isinstance(choice, NamedChoice), "only those have ids"
        kept = Example(key, self.featurizer.hashed([choice.context, choice.features]), newest.reward)
        for example, amended in replay.take(kept, newest.before, self.parts):
            entries = self.featurizer.scaled(example.features)
            again = Rewarded(choice, example.reward, 0, amended)
            played = Played(ids=np.array([example.id]), entries=entries, few_ids=self.projection is not None)
            if self.projection:
                played.points, played.has_numbers = self.projection.points(entries)
                played.spread = self.projection.variance
            for part in replay.successors:
                part.learn(played, [again], [0.0], expects_zeros=expects_zeros)
        self.parts = replay.hand_over() or self.parts
        if replay.is_over:
            self.replay = None

    def _form_of(self, description: Description) -> object:
        """Offers can be forecast together if this is equal. The dense members take one context at a time."""
        if isinstance(description, Vectors) and description.raw_rows.size <= MAX_SHARED_TERMS:
            return description.raw_rows.shape[1]
        is_small = isinstance(description, Named) and sum(map(len, description.features)) <= MAX_SHARED_TERMS
        return Named if is_small and not self.projection else object()

    def _forecast_alike(self, descriptions: list[Description]) -> list[Forecast]:
        offered, (first, *others) = self._offered(descriptions), [part for part in self.parts if part.varied]
        rows = first.forecast(offered)
        for part in others:
            more = part.forecast(offered)
            rows[MEAN], rows[DEVIATION:] = rows[MEAN] + more[MEAN], np.hypot(rows, more)[DEVIATION:]
        mean, deviation, std, noise = rows[MEAN], rows[DEVIATION], rows[EXPLORATION_STD], rows[NOISE]
        history, known_ids, forecasts, end = self.history.recall(offered.ids), self.history.ids.count, [], 0
        idle, upside = history[0], history[1]
        for description in descriptions:
            own = slice(end, end := end + description.count)
            forecasts.append(
                Forecast(mean[own], deviation[own], std[own], noise[own], idle[own], upside[own], known_ids)
            )
        return forecasts

    def _offered(self, descriptions: list[Description]) -> Offered:
        offered = Offered(first := descriptions[0], few_ids=self.projection is not None)
        if named := [each for description in descriptions if (each := description.named())]:
            offered.ids = hash_texts([action for each in named for action in each.ids])
            entries = offered.entries = self.featurizer.encode([[e.context, *e.features] for e in named])
            if self.projection:
                points, offered.has_numbers = self.projection.points(entries)
                offered.point, offered.spread = points[0], self.projection.variance
        elif len(descriptions) > 1:
            offered.description = Vectors(np.concatenate([e.raw_rows for e in descriptions]), first.length)
        return offered

    def _played(self, choices: list[Choice]) -> Played:
        played = Played(choices, few_ids=self.projection is not None)
        quantile = golden_fraction(self.history.now + 1)
        if named := [each for choice in choices if (each := choice.named_choice(quantile))]:
            played.ids = hash_texts([each.id for each in named if each.id])
            entries = played.entries = self.featurizer.learn(
                [[e.context, e.features, e.sample] for e in named]
            )
            if self.projection:
                played.points, played.has_numbers = self.projection.learn(entries)
                played.spread = self.projection.variance
        return played


def _form_of_choice(choice: Choice) -> object:
    """Choices can be learned together if this is equal. An interval's columns may change with each."""
    if isinstance(choice, VectorChoice):
        return choice.raw_row.shape[1]
    return Named if isinstance(choice, NamedChoice) else object()
