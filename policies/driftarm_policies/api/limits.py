"""Limits on one request, on a catalogue, and on budgets. Past one, the request is refused."""

MAX_NUMBER = 1e15
MAX_ID_LENGTH = 256
MAX_ACTIONS = 2_000
MAX_VECTOR_LENGTH = 512
MIN_EMBEDDING_LENGTH, MAX_EMBEDDING_LENGTH = 8, 4_096  # a shorter list is read as separate numbers
MAX_FEATURES = 2_000  # in one context or one action, after flattening; `terms.size_of` counts them
MAX_FEATURES_IN_ALL = 100_000  # over a request's actions
MAX_VALUES = 300_000  # in a request's features, with nulls, lists and objects; an embedding is one
# Flattening repeats a name for each value under it, so a small body could otherwise make a huge ticket.
MAX_NESTED_NAME_BYTES = 2 * 2**20  # the dotted names of one context or one action
MAX_FEATURE_BYTES = 12 * 2**20  # a request's flattened names and values, as MessagePack
MAX_NESTING = 16
MAX_TEXT_LENGTH = 4_096  # a feature's value, or its whole dotted name
MAX_REWARDS_PER_DECISION = 1_000
MAX_EVENTS, MAX_EVENT_NAME = 16, 64
MAX_SEARCHED_DECISIONS = 1_000  # the latest of a unit or a sticky key, for a reward that has no id
MAX_DEGREE = 6
MAX_SLOTS = 50
MAX_SLOT_FEATURES = 500_000  # the slots, times the actions and all the features
MAX_EXPERTS = 256
MAX_ADVICE = 20_000  # probabilities above zero, over all experts

MAX_PARTITIONS = 256
MAX_ACTIONS_PUT = 10_000  # stored by one request, during which Redis does nothing else
MAX_STORED_BYTES = 128 * 2**10  # one stored action, as MessagePack
MAX_CATALOGUE_ACTIONS, MAX_CATALOGUE_BYTES = 100_000, 512 * 2**20
MAX_BUDGETS, MAX_BUDGETS_PUT = 50_000, 10_000  # in a bandit, and in one request
MAX_EXPOSURES = 1_000  # the times that one unit has had a capped action, which still count
