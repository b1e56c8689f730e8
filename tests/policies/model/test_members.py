"""The sparse and local members, stacking and the amounts' scale, each against a plain calculation."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist

from driftarm_policies.model import ensemble, local
from driftarm_policies.model.amount_units import UnitDetector
from driftarm_policies.model.amounts import REACH, AmountScale
from driftarm_policies.model.features.entries import FEW_VALUED, MANY_VALUED, Entries
from driftarm_policies.model.log_normal import LogNormalModel
from driftarm_policies.model.members import DEVIATION, MEAN, Offered, Played
from driftarm_policies.model.sparse import priors, weights
from driftarm_policies.model.sparse.model import SparseModel
from driftarm_policies.model.sparse.terms import MAX_FREE

SIZES = np.array([1.0, 0.7, -1.5])
PRIORS = np.array([2.5, 0.4, 0.1])


class Filters:
    """Three sparse weights, each in a group of its own, whose priors stay as they are."""

    def __init__(self, probit, noise=0.3):
        self.rows, self.groups = np.zeros((3, 2 * weights.FILTERS)), np.zeros((3, priors.GROUP_LENGTH))
        shares, index = np.full(weights.FILTERS, 1 / weights.FILTERS), np.zeros((3, 2), int)
        self.state = weights.SparseState(
            index, self.rows, index, self.groups, shares, probit, noise, 1.0, 1, 0
        )

    def update(self, sizes, y):
        update = weights.Update(None, None, np.arange(3), np.arange(3), np.empty(weights.FILTERS))
        return weights._filter(self.state, update, sizes, PRIORS, y, np.nan, 1)[0]

    def posterior(self):
        variances = 1 / (1 / PRIORS + self.rows[:, weights.PRECISION])
        return self.rows[:, weights.SHIFT] * variances, variances


def test_a_gaussian_update_is_a_kalman_step_that_keeps_only_the_diagonal():
    rng, filters, mean, variances = np.random.default_rng(0), Filters(False), np.zeros(3), PRIORS
    for x, y in zip(rng.normal(size=(50, 3)), rng.normal(size=50), strict=True):
        assert filters.update(x, y) == approx(x @ mean)
        covariance = np.linalg.inv(np.diag(1 / variances) + np.outer(x, x) / 0.3)
        mean, variances = covariance @ (mean / variances + x * y / 0.3), covariance.diagonal()
    assert filters.posterior()[0] == approx(mean) and filters.posterior()[1] == approx(variances)


@pytest.mark.parametrize("y", [0.0, 1.0])
def test_a_probit_update_has_the_moments_of_the_exact_posterior(y):
    filters = Filters(True)
    filters.update(np.array([1.0, -2.0, 0.5]), 1.0)  # so that the means are not 0
    mean, variances = filters.posterior()
    nodes, masses = special.roots_hermitenorm(50)
    points = mean + np.sqrt(variances) * np.stack(np.meshgrid(nodes, nodes, nodes), -1).reshape(-1, 3)
    prior = np.einsum("i,j,k", masses, masses, masses).ravel()
    assert filters.update(SIZES, y) == approx(np.average(stats.norm.cdf(points @ SIZES), weights=prior))
    density = prior * stats.norm.cdf((2 * y - 1) * points @ SIZES)
    exact = np.average(points, 0, density)
    assert filters.posterior()[0] == approx(exact)
    assert filters.posterior()[1] == approx(np.average((points - exact) ** 2, 0, density))


@pytest.mark.parametrize("peers", [1, 30, 5000])
def test_a_group_starts_with_the_variance_that_a_forecast_gave_it_unseen(peers):
    groups = np.zeros((1, priors.GROUP_LENGTH))
    priors.start(groups, 0, peers)
    priors._settle(groups, np.zeros(1, int))
    assert groups[0, priors.PRIOR_VARIANCE] == approx(priors.first_variance(peers), rel=0.002)


@pytest.mark.parametrize("deviation", [0, 0.3, 1.5])
def test_a_groups_variance_is_the_mean_of_its_posterior_on_the_grid(deviation):
    """Each of twelve weights is measured 40 times, with a noise of variance 20."""
    rng, groups = np.random.default_rng(0), np.zeros((1, priors.GROUP_LENGTH))
    measured = rng.normal(rng.normal(0, deviation, (12, 1)), 20**0.5, (12, 40))
    priors.start(groups, 0, 10)
    for values in measured:
        had, gained = (
            (np.arange(40) / 20, (values.cumsum() - values) / 20),
            (np.full(40, 1 / 20), values / 20),
        )
        priors.add_evidence(groups, np.zeros(40, int), had, gained, 1.0)
    fits = [stats.multivariate_normal(cov=20 * np.eye(40) + s).logpdf(measured).sum() for s in priors.GRID]
    posterior = special.softmax(fits + np.log(np.minimum(10**-priors.SPARSITY / priors.GRID, 1)))
    assert groups[0, priors.PRIOR_VARIANCE] == approx(posterior @ priors.GRID, rel=0.01)


def test_the_series_for_the_exponential_is_close_over_all_the_evidence_there_can_be():
    logs = np.linspace(-priors.MAX_EVIDENCE, 0, 100)
    assert priors._exp(logs) == approx(np.exp(logs), rel=0.002)


def teach(member, y, **inputs):
    """Returns the mean that had been forecast."""
    member.learn(Played(**inputs), np.array([[0, y, np.nan, 1]]), means := np.empty(1))
    return means[0]


def categories(*lists, kind=MANY_VALUED):
    """Entries in which each list has these values of its own features."""
    keys = [(10_000 * (i > 0) + 10 + f, v, kind) for i, row in enumerate(lists) for f, v in enumerate(row)]
    return Entries(
        np.array(keys),
        np.zeros((len(keys), 2)),
        np.cumsum([len(row) for row in lists]),
        np.array([0, len(lists)]),
    )


@pytest.mark.parametrize("probit", [False, True])
def test_the_sparse_forecast_of_many_actions_is_what_learning_expects_of_each(probit):
    """A forecast shares work among the actions, and learning does not."""
    rng, model = np.random.default_rng(0), SparseModel(probit)
    for _ in range(100):
        context, actions, ids = rng.integers(3, size=2), rng.integers(3, size=(4, 2)), rng.permutation(4) + 50
        model.detector.weights = np.array([0.4, 0.3, 0.2, 0.1])  # none is negligible
        model.now += 1  # as it will be when it learns
        forecast = model.forecast(Offered(None, ids=ids, entries=categories(context, *actions)))
        model.now -= 1
        expected = teach(
            model, context[0] == actions[3, 0], ids=ids[3:], entries=categories(context, actions[3])
        )
        assert forecast[MEAN, 3] == approx(expected, abs=1e-5)


def test_a_feature_past_the_leading_ones_meets_only_the_constant_and_a_few_categories():
    def weights_for(context, action):
        model = SparseModel(probit=True)
        entries = categories([0] * context, [0] * action, kind=FEW_VALUED)
        teach(model, 1, ids=np.array([], np.int64), entries=entries)
        return model.weights.count

    assert weights_for(101, 100) - weights_for(100, 100) == 1 + MAX_FREE
    assert weights_for(100, 101) - weights_for(100, 100) == 1 + MAX_FREE


def gaussian_process(points, targets, point, kernel):
    """Rasmussen and Williams (2006), equations 2.25 and 2.26."""
    sharpness, noise = kernel
    covariance = np.exp(-sharpness * cdist(points, points, "sqeuclidean")) + noise * np.eye(len(points))
    across = np.exp(-sharpness * cdist(points, [point], "sqeuclidean"))[:, 0]
    return across @ np.linalg.solve(covariance, targets), 1 - across @ np.linalg.solve(covariance, across)


def teach_local(model, key, points, targets):
    for point, y in zip(points, targets, strict=True):
        teach(model, y, ids=np.array([key]), points=np.array([point]), spread=4.0)


@pytest.mark.parametrize("count", [5, 100, local.EXAMPLES + 200])
def test_the_local_member_is_a_gaussian_process_on_the_nearest_of_an_ids_latest_examples(count):
    rng, model = np.random.default_rng(count), local.LocalModel(probit=False)
    points, targets, point = rng.normal(size=(count, 3)), rng.normal(2, 1, count), rng.normal(size=3)
    teach_local(model, 7, points, targets)
    teach_local(model, 8, [point], [-5.0])  # another id's example is no neighbour
    prior_mean = np.append(targets, -5).mean()
    points, targets = points[-local.EXAMPLES :], targets[-local.EXAMPLES :]
    near = np.linalg.norm(points - point, axis=1).argsort()[: local.NEIGHBOURS]
    for best, kernel in enumerate(local.KERNELS):
        model.errors = 1 - np.eye(len(local.KERNELS))[best]
        forecast = model.forecast(Offered(None, ids=np.array([7, 9]), point=point, spread=4.0))
        mean, variance = gaussian_process(points[near] / 2, targets[near] - prior_mean, point / 2, kernel)
        assert forecast[MEAN] == approx([prior_mean + mean, prior_mean], abs=1e-4)
        assert forecast[DEVIATION] ** 2 == approx(model.variance * np.array([variance, 1]), rel=1e-3)


def test_the_local_member_keeps_a_bounded_number_of_ids_and_a_new_one_inherits_nothing():
    model, point = local.LocalModel(probit=True), np.ones(2)
    for key in range(local.MAX_IDS):
        teach_local(model, key, [point], [1.0])
    teach_local(model, 0, [point], [1.0])
    teach_local(model, 999, [point], [0.0])
    kept, dropped, new = model.forecast(Offered(None, ids=np.array([0, 1, 999]), point=point))[MEAN]
    assert new < dropped == approx(model.mean) and dropped < kept
    assert len(model.examples) == local.MAX_IDS * local.EXAMPLES


def test_where_actions_are_exclusive_a_rivals_success_counts_as_a_failure():
    rng, model = np.random.default_rng(0), local.LocalModel(probit=True)
    points, point = rng.normal(size=(9, 3)), rng.normal(size=3)
    teach_local(model, 7, points[:4], [1.0, 0.0, 1.0, 1.0])
    teach_local(model, 8, points[4:], [1.0, 1.0, 1.0, 0.0, 0.0])
    model.errors = 1 - np.eye(len(model.errors))[len(local.KERNELS)]
    forecast = model.forecast(Offered(None, ids=np.array([7]), point=point, spread=4.0))
    mean, _ = gaussian_process(points[:7] / 2, [1, 0, 1, 1, 0, 0, 0], point / 2, local.KERNELS[0])
    assert forecast[MEAN] == approx([mean], abs=1e-4)


@pytest.mark.parametrize("are_exclusive", [True, False])
def test_the_data_says_whether_actions_are_exclusive(are_exclusive):
    rng, model = np.random.default_rng(0), local.LocalModel(probit=True)
    directions = rng.normal(size=(4, 4))
    for point, key in zip(rng.normal(size=(600, 4)), rng.integers(4, size=600), strict=True):
        scores = directions @ point
        teach_local(
            model, key, [point], [float(scores.argmax() == key if are_exclusive else scores[key] > 0)]
        )
    assert (model.errors.argmin() >= len(local.KERNELS)) == are_exclusive


def test_the_log_normal_member_forecasts_the_mean_of_a_log_normal():
    rng, origin, unit, centres = np.random.default_rng(0), 30.0, 7.0, np.array([0.0, 1.5])
    model, ids = LogNormalModel(zero=-origin / unit), np.array([50, 51])
    for action in rng.integers(2, size=3000):
        y = (origin * rng.lognormal(centres[action], 0.8) - origin) / unit
        teach(model, y, ids=ids[action:][:1], entries=categories([0], []))
    forecast = model.forecast(Offered(None, ids=ids, entries=categories([0], [], [])))
    assert origin + unit * forecast[MEAN] == approx(
        origin * stats.lognorm(0.8, 0, np.exp(centres)).mean(), rel=0.1
    )


def stack(forecasts, targets):
    first = ensemble.Ensemble.new(probit=False)
    rows, means = np.array([[0, y, np.nan, 1] for y in targets]), np.vstack([forecasts.T, targets]).copy()
    ensemble._restack_all(first.weights, first.error_products, means, rows, 0.0, 0)
    return first.weights


@pytest.mark.parametrize("errors", [[1, 1, 1, 1, 1], [2, 0.5, 1, 3, 1], [3, 3, 3, 0.1, 3]])
@pytest.mark.parametrize("absent", [[], [0], [4]])
def test_stacking_finds_the_weights_of_least_squared_error(errors, absent):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=1500)
    forecasts, targets = truth[:, None] + rng.normal(0, errors, (1500, 5)), rng.normal(truth, 1)
    best = optimize.minimize(
        lambda shares: np.mean((forecasts @ shares - targets) ** 2),
        np.full(5, 0.2),
        bounds=[(0, int(member not in absent)) for member in range(5)],
        constraints=optimize.LinearConstraint(np.ones(5), 1, 1),
    )
    forecasts[:, absent] = np.nan
    shares = stack(forecasts, targets)
    assert shares == approx(best.x, abs=0.03) and shares.min() >= 0 and shares.sum() == approx(1)


def test_a_member_that_joins_late_has_to_earn_its_weight():
    rng = np.random.default_rng(0)
    forecasts, targets = rng.normal(0, [0.3, 0.3, 0.3, 0.3, 2], (5050, 5)), rng.normal(size=5050)
    forecasts[:5000, 4] = np.nan
    assert max(stack(forecasts[:end], targets[:end])[4] for end in (5001, 5002, 5005, 5050)) < 0.4


def scale_after(amounts):
    """The scale, and each amount as it was understood."""
    scale = AmountScale(amounts[0])
    return scale, [scale.target(amount) * scale.unit + scale.origin for amount in amounts]


def usual_amounts(count=300):
    return np.random.default_rng(0).uniform(20, 60, count).tolist()


@pytest.mark.parametrize("unit", [1e-9, 1, -1, 1e9])
def test_usual_amounts_are_kept_whole_in_any_unit(unit):
    amounts = unit * np.array(usual_amounts())
    assert scale_after(amounts)[1] == approx(amounts, rel=1e-9, abs=0)


@pytest.mark.parametrize("freak", [1e12, -1e12])
def test_a_freak_amount_is_clipped_near_the_range(freak):
    *_, understood = scale_after([*usual_amounts(), freak])[1]
    assert understood == approx(40 + np.sign(freak) * (20 + REACH * 40), rel=0.05)


def test_a_large_amount_that_recurs_is_soon_believed_in_full():
    understood = scale_after(usual_amounts() + [5000.0, *usual_amounts(50)] * 5)[1][300::51]
    assert understood[0] < 200 and understood[-1] == approx(5000)


@pytest.mark.parametrize(
    ("factor", "is_forecast", "is_new"),
    [(100, False, True), (0.01, False, True), (2, False, False), (100, True, False)],
)
def test_a_new_unit_is_amounts_of_another_size_that_were_not_forecast(factor, is_forecast, is_new):
    detector = UnitDetector()
    assert not any(detector.observe(each, 40) for each in [*usual_amounts(), 1e12, *usual_amounts(20)])
    forecast = 40 * factor**is_forecast
    assert any(detector.observe(factor * each, forecast) for each in usual_amounts(20)) == is_new


def spells_in(factors):
    """Where each ends, if the forecast is of the unit that the detector last found."""
    detector, forecast, ends = UnitDetector(), factors[0], []
    for t, factor in enumerate(factors):
        before = detector.spells
        if detector.observe(factor * (1 + t % 2), forecast):
            detector.start_again(factor)
            forecast = factor
        ends += [t] * (detector.spells - before)
    return ends


@pytest.mark.parametrize("sign", [1, -1])
def test_the_end_of_a_spell_is_noticed_once(sign):
    assert spells_in(sign * np.repeat([1, 100, 1], 300)) == [approx(615, abs=5)]


def test_a_spell_counts_though_its_end_was_forecast_and_found_in_another_way():
    detector = UnitDetector()
    assert not any(detector.observe(each, each) for each in [100.0] * 200 + [1.0] * 20)
    detector.start_again(1.0)
    assert detector.spells == 1


def test_losses_that_shrink_as_a_policy_learns_are_no_spell():
    assert spells_in(np.repeat([-100, -1], 300)) == []


def test_spells_that_keep_coming_become_part_of_the_world():
    assert max(spells_in(np.repeat([1, 100] * 50, 100))) < 2000
