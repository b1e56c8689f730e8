"""The worlds, by name. Nothing here imports a peer's library.

Each offers the same number of actions in every round. Where actions have a `payoff`, a round's `rewards` are
conversions, and its `means` are in the payoff's units.
"""

from benchmarks.production.worlds import embedded, money, numeric, sparse
from driftarm_policies.simulation.worlds import World

ROUNDS = 10_000

WORLDS = {
    "publishers": World(sparse.publishers, ROUNDS, "Clicks on 240 ads, from 4,000 sites and 9,000 postcodes"),
    "recipes": World(sparse.recipes, ROUNDS, "Lists of tags in the context and the actions"),
    "helpdesk": World(sparse.helpdesk, ROUNDS, "Sentences routed to seven teams"),
    "newsletter": World(sparse.newsletter, ROUNDS, "Sentences as actions, with slow drift"),
    "nudges": World(sparse.nudges, ROUNDS, "140 indicators, and rewards of -3, 0 or 1"),
    "prompts": World(embedded.prompts, ROUNDS, "An embedding of 768 numbers in the context"),
    "gallery": World(embedded.gallery, ROUNDS, "An embedding of 128 numbers in each action"),
    "vacancies": World(embedded.vacancies, ROUNDS, "Embeddings of 56 and 32 numbers, from two encoders"),
    "couriers": World(numeric.couriers, ROUNDS, "Thresholds, districts and hours of the day"),
    "kiln": World(numeric.kiln, ROUNDS, "Numbers that matter through their products"),
    "regions": World(numeric.regions, ROUNDS, "36 correlated numbers, and negative Gaussian rewards"),
    "warehouse": World(numeric.warehouse, ROUNDS, "180 features with gaps, of which five matter"),
    "donations": World(money.donations, ROUNDS, "Revenue that is mostly nothing, with a Pareto tail"),
    "courses": World(money.courses, ROUNDS, "Rewards of 0, 1 or 11, with one jump"),
    "bookshop": World(money.bookshop, ROUNDS, "1,200 titles at seven discounts, with payoffs"),
}
DRIFTING = {"newsletter", "courses"}  # here the peers may also choose to forget
