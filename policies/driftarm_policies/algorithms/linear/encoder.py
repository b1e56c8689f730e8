"""The linear policies' encoder. It reads words, embeddings and indicators, and gives out columns by use.

A product gets a column at once while there is room. It must earn one (see `selection.py`) when there is
none, or when one of its terms came in a crowd, since hundreds of useless columns would slow all learning.
"""

from typing import Self

import numpy as np
from msgspec import field

from driftarm_policies.algorithms.linear.derived import TermReader
from driftarm_policies.algorithms.linear.selection import PASS, RankedTerms, Selection
from driftarm_policies.arrays import Array, Indices
from driftarm_policies.model.design.columns import Design, Factored
from driftarm_policies.model.design.encoder import Encoder
from driftarm_policies.model.design.polynomial import Frame
from driftarm_policies.model.design.vocabulary import (
    ACTION_ID,
    CONSTANT,
    ESSENTIAL,
    SCREENED,
    UNKNOWN,
    Encoded,
    Vocabulary,
)
from driftarm_policies.offers.forms import Choice, Description, Named, NamedChoice
from driftarm_policies.offers.terms import Terms

MAX_TERMS = 4_096  # in contexts, and as many in actions; a term with no column costs little
MAX_VALUES = 512  # categories or words of one feature
# The ridge penalty flattens a curve, which moves its peak. Terms ten times as large feel a hundredth of it.
POWER_SIZE = 10.0
SETTLING_ROUNDS = 128  # rewards, in which the scales are still finding their size


class LinearEncoder(Encoder):
    context_reader: TermReader = field(default_factory=TermReader)
    action_reader: TermReader = field(default_factory=TermReader)
    selection: Selection | None = None  # made when a product first goes without a column
    ids_have_room: bool = True  # whether a new id may take the column of least use
    renewals: int = 0  # how often, since the scales settled, weights from wrong data were started again
    power_size: float = POWER_SIZE  # kept with the weights, which mean nothing without it
    first_frame: Frame | None = None

    @classmethod
    def empty(cls) -> Self:
        encoder = super().empty()
        for vocabulary in (encoder.context, encoder.actions):
            vocabulary.pool.capacity, vocabulary.max_categories = MAX_TERMS, MAX_VALUES
            vocabulary.reads_indicators = True
        return encoder

    def encode(self, description: Description) -> Factored:
        if not isinstance(description, Named):
            return super().encode(description)
        return self.products(self.action_terms(description.ids, description.features), description.context)

    def learn(self, choice: Choice) -> Design:
        self.first_frame = self.first_frame or self.frame
        if not isinstance(choice, NamedChoice):
            return super().learn(choice)
        self.now += 1
        self.observe_action(choice.id, choice.features, choice.sample)
        return self.admit_products(self.action_terms([choice.id], [choice.features]), choice.context)

    def action_terms(self, ids: list[str], features: list[Terms]) -> Encoded:
        """An id is one more category."""
        read = self.action_reader.read(features, self.actions)
        return self.actions.encode(
            [[(ACTION_ID, name), *terms] for name, terms in zip(ids, read, strict=True)], constant=None
        )

    def power_terms(self, frame: Frame, points: Array, degree: int) -> Encoded:
        indices, values, ends = super().power_terms(frame, points, degree)
        return Encoded(indices, self.power_size * values, ends)

    def products(self, actions: Encoded, context: Terms) -> Factored:
        ranks = self.actions.ranks, self.context.ranks
        return self.columns.products(
            actions, self._context_terms(context), self.now, ranks, ids_have_room=self.ids_have_room
        )

    def observe_action(self, action_id: str, features: Terms, sample: Terms) -> None:
        self.action_reader.observe(sample, self.actions, self.now)
        chosen, other = self.action_reader.read([features, sample], self.actions)
        rescaled = self.actions.observe([(ACTION_ID, action_id), *chosen], self.now)
        self._renew_indices(0, rescaled + self.actions.observe_scales(other))

    def observe_powers(self, frame: Frame, degree: int) -> None:
        self.actions.observe(frame.terms(degree, lowest=int(self._is_first(frame))), self.now)

    def admit_vectors(self, rows: Array, summaries: Array) -> Design:
        if self.vector_moments.take(rows, summaries):
            columns = self.columns.coordinates[: len(self.vector_moments.table) + 1]
            self.renew(columns[np.append(True, self.vector_moments.table[: len(columns) - 1, 0] == 1)])
        self.columns.admit_vector(rows.shape[1] + 1, self.now)
        return self.vectors(rows).multiplied()

    def admit_products(self, action: Encoded, context: Terms) -> Design:
        self.context_reader.observe(context, self.context, self.now)
        [read] = self.context_reader.read([context], self.context)
        self._renew_indices(1, self.context.observe(read, self.now))
        self.columns.follow(self.actions, self.context, self.now)
        encoded = self.context.encode([read], constant=1.0)
        lacking = self.columns.mark_seen(action.indices, encoded.indices, self.now)
        if lacking:
            lacking -= self._admit(_ranked(action, self.actions), _ranked(encoded, self.context))
        design = self.columns.products(action, encoded, self.now).multiplied()
        design.lacking = (action, encoded) if lacking else None
        return design

    def select(self, design: Design, reward: float) -> None:
        """Take in the standardised reward of the row that `learn` has just returned."""
        if design.lacking:
            self.selection, self.columns.overflowed = self.selection or Selection(), True
        if not (selection := self.selection):
            return
        error = selection.learn(design, reward, self.now)
        if not design.lacking:
            return
        action, context = _ranked(design.lacking[0], self.actions), _ranked(design.lacking[1], self.context)
        self._report(action, context, design.columns)
        trial, evidence = selection.test(self.columns.owners, action, context, error, self.now)
        if evidence <= PASS:
            return
        action_index, context_index = selection.product(trial)
        if (column := self._column_for(action_index, context_index, evidence)) != UNKNOWN:
            selection.promote(trial, column, self.columns.pool.born)
            # If these terms still lack other columns, a later reward will note that again.
            self.actions.lacked[action_index] = self.context.lacked[context_index] = 0

    def renew(self, columns: Indices | slice) -> None:
        """Have every regression start these columns' weights again."""
        self.columns.pool.born[columns] = self.now
        self.renewals += self.now > SETTLING_ROUNDS

    @property
    def is_all_new(self) -> bool:
        """Whether the latest reward started every column's weights again."""
        return bool((self.columns.pool.born == self.now).all())

    def _power_indices(self, frame: Frame, degree: int) -> Indices:
        """The constant's weight is the mean reward over a frame, so later frames have their own."""
        if self._is_first(frame):
            return super()._power_indices(frame, degree)
        return self.actions.encode([frame.terms(degree, lowest=0)], constant=None).indices

    def _is_first(self, frame: Frame) -> bool:
        return frame == (self.first_frame or self.frame or frame)

    def _context_terms(self, context: Terms) -> Encoded:
        return self.context.encode(self.context_reader.read([context], self.context), constant=1.0)

    def _renew_indices(self, side: int, indices: list[int]) -> None:
        """Until a new unit was noticed, its values misled their own weights and the actions' offsets."""
        if indices:
            self.renew(np.flatnonzero(np.isin(self.columns.owners[side], indices) | self._offsets()))

    def _offsets(self) -> np.typing.NDArray[np.bool_]:
        """Which columns are an id, or a power of the action, alone."""
        actions, contexts = self.columns.owners
        return np.asarray((contexts == CONSTANT) & (self.actions.ranks[actions] == ESSENTIAL), bool)

    def _admit(self, action: RankedTerms, context: RankedTerms) -> int:
        """Give columns to the products that need not earn them, and count those."""
        (action_indices, _, ranks), (context_indices, _, context_ranks), given = action, context, 0
        if self.columns.pool.has_room(self.now):
            pairs = self.columns.missing(
                action_indices[ranks != SCREENED], context_indices[context_ranks != SCREENED]
            )
            if len(self.columns) + pairs.shape[1] > self.columns.pool.capacity:
                pairs = np.random.default_rng(self.now).permutation(pairs, axis=1)  # so that no name is first
            given = self.columns.admit(pairs, self.now)
        if not self.columns.pool.has_room(self.now):
            # An id with no column of its own could never be told from the rest, and so could not earn one.
            for index in self.columns.missing(action_indices[ranks == ESSENTIAL], context_indices[:1])[0]:
                given += self.ids_have_room and self._column_for(index, CONSTANT, np.inf) != UNKNOWN
            self.ids_have_room = bool(2 * self._offsets().sum() < self.columns.pool.capacity)
        return given

    def _column_for(self, action_index: int, context_index: int, use: float) -> int:
        """A spare column, or else the one of least use if that is less than `use`."""
        pair, columns = np.array([[action_index], [context_index]]), self.columns
        if columns.pool.has_room(self.now):
            columns.admit(pair, self.now)
            return int((columns.owners == pair).all(axis=0).argmax())
        self.selection = self.selection or Selection()
        self.selection.catch_up(columns.pool.born)
        uses = self.selection.uses()
        uses[(columns.pool.born == self.now) | (self._offsets() & self.ids_have_room)] = np.inf
        uses[columns.coordinates[columns.coordinates != UNKNOWN]] = np.inf
        if uses[column := int(uses.argmin())] >= use:
            return UNKNOWN
        columns.reassign(column, action_index, context_index, self.now)
        return column

    def _report(self, action: RankedTerms, context: RankedTerms, present: Indices) -> None:
        """Note the features that lack a column. A crowd is to blame for its products with the rest."""
        sides = (self.actions, action), (self.context, context)
        free = [indices[ranks != SCREENED] for _, (indices, _, ranks) in sides]
        missing = self.columns.missing(*free)
        for side, (vocabulary, (indices, _, ranks)) in enumerate(sides):
            held = np.bincount(self.columns.owners[side, present], minlength=len(vocabulary.ranks))[indices]
            wanted = len(sides[1 - side][1][0])
            vocabulary.lacked[indices[(ranks == SCREENED) & (held < wanted)]] = self.now
        # An id is no feature to remove, unless it lacks even its own column.
        is_id, alone = self.actions.ranks[missing[0]] == ESSENTIAL, missing[1] == CONSTANT
        self.actions.lacked[missing[0, alone | ~is_id]] = self.now
        self.context.lacked[missing[1, ~alone]] = self.now


def _ranked(terms: Encoded, vocabulary: Vocabulary) -> RankedTerms:
    known = terms.indices != UNKNOWN
    return terms.indices[known], terms.values[known], vocabulary.ranks[terms.indices[known]]
