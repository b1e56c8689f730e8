"""Other members that could follow numbers that interact, to put in the local member's place."""

from collections import defaultdict

import numpy as np

from driftarm_policies.model.features.projection import DIMENSIONS


class Alternative:
    """A subclass gives the posterior of each id at a point whose total variance is 1."""

    def __init__(self, probit):
        self.rng, self.count, self.mean, self.variance = np.random.default_rng(0), 0, 0.0, 0.0

    def forecast(self, offered):
        features = self.features(scaled(offered.point, offered.spread))
        means, variances = self.posterior(features, offered.ids.tolist())
        deviations = np.sqrt(self.variance * np.maximum(variances, 0))
        return np.array([means, deviations, deviations])

    def learn(self, played, targets, means):
        for i, (place, y, _, _) in enumerate(targets):
            features = self.features(scaled(played.points[int(place)], played.spread))
            key = int(played.ids[int(place)])
            [means[i]], _ = self.posterior(features, [key])
            self.update(features, key, y)
            self.count += 1
            self.variance += ((y - self.mean) ** 2 - self.variance) / self.count
            self.mean += (y - self.mean) / self.count
        return 0

    def age(self):
        """The data here does not drift."""


class FourierFeatures(Alternative):
    """For each id, a Bayesian regression on random Fourier features (Rahimi and Recht 2007)."""

    WIDTH, NOISE, SHARPNESS = 128, 0.1, (0.5, 2.0)

    def __init__(self, probit):
        super().__init__(probit)
        deviations = np.sqrt(2 * np.resize(self.SHARPNESS, self.WIDTH))
        self.waves = self.rng.normal(0, deviations, (DIMENSIONS, self.WIDTH))
        self.phases = self.rng.uniform(0, 2 * np.pi, self.WIDTH)
        self.beliefs = defaultdict(lambda: (np.zeros(self.WIDTH), np.eye(self.WIDTH)))

    def features(self, point):
        return np.sqrt(2 / self.WIDTH) * np.cos(point @ self.waves + self.phases)

    def posterior(self, x, keys):
        return np.array(
            [(mean @ x, x @ covariance @ x) for mean, covariance in map(self.beliefs.__getitem__, keys)]
        ).T

    def update(self, x, key, y):
        mean, covariance = self.beliefs[key]
        gain = (across := covariance @ x) / (self.NOISE + x @ across)
        mean += gain * (y - mean @ x)
        covariance -= np.outer(gain, across)


class RandomTrees(Alternative):
    """Totally randomised trees (Geurts, Ernst and Wehenkel 2006), with each id's running mean in each node.

    A node's mean is shrunk towards its parent's, as in a Mondrian forest (Lakshminarayanan et al. 2014).
    """

    TREES, DEPTH = 24, 10

    def __init__(self, probit):
        super().__init__(probit)
        self.shape = self.TREES, 2 ** (self.DEPTH + 1)
        self.dimensions, self.cuts = self.rng.random(self.shape), np.full(self.shape, np.nan)
        self.sums = defaultdict(lambda: np.zeros((2, *self.shape), np.float32))

    def features(self, point):
        """The nodes on its path through each tree. A node is cut at the first point that reaches it."""
        trees, path = np.arange(self.TREES), [np.ones(self.TREES, int)]
        for _ in range(self.DEPTH):
            nodes = trees, path[-1]
            values = point[(self.dimensions[nodes] * (np.flatnonzero(point).max(initial=0) + 1)).astype(int)]
            self.cuts[nodes] = np.where(np.isnan(self.cuts[nodes]), values, self.cuts[nodes])
            path.append(2 * path[-1] + (values > self.cuts[nodes]))
        return trees, np.array(path)

    def posterior(self, nodes, keys):
        mean = variance = 0.0
        for counts, totals in np.array([self.sums[key][:, *nodes] for key in keys]).transpose(2, 1, 0, 3):
            mean, variance = (mean + totals) / (1 + counts), (variance + 1 / self.DEPTH) / (1 + counts)
        return mean.mean(axis=1), variance.mean(axis=1)

    def update(self, nodes, key, y):
        self.sums[key][0][nodes] += 1
        self.sums[key][1][nodes] += y


def scaled(point, spread):
    return np.pad(point, (0, DIMENSIONS - len(point))) / np.sqrt(spread or 1)
