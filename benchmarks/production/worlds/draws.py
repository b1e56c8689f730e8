"""The random draws that the worlds share."""

import numpy as np
from scipy.stats import zipfian


def coins(rng, chances):
    return rng.binomial(1, chances).astype(float)


def zipf(rng, values, size, exponent=1.1):
    """Integers below `values`. A few are common, and most are rare."""
    return rng.choice(values, size, p=zipfian.pmf(np.arange(1, values + 1), exponent, values))


def lexicon(rng, size):
    """Distinct made-up words, whose spelling says nothing of their use."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    shape = (len(syllables),) * 3
    spellings = np.unravel_index(rng.choice(np.prod(shape), size, replace=False), shape)
    return ["".join(syllables[i] for i in spelling) for spelling in zip(*spellings, strict=True)]


def encoder(rng, meanings, length):
    """A stand-in for a neural encoder, from rows of `meanings` numbers to unit vectors of `length`.

    Like a real one it is not linear, its directions differ in strength, and its vectors share an offset.
    """
    strengths = rng.permutation(np.geomspace(1, 0.4, meanings))[:, None]
    weights = strengths * rng.normal(0, meanings**-0.5, (meanings, length))
    offset = rng.normal(0, 0.5, length)

    def encode(rows):
        vectors = np.tanh(rows @ weights + offset) + rng.normal(0, 0.15, (len(rows), length))
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).round(4)

    return encode


def bare(*ids):
    return [{"id": name} for name in ids]
