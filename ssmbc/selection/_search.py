"""Searches over subsets of features. Each returns sorted column positions, and never an empty subset."""

from collections.abc import Callable, Sequence

import numpy as np

from ssmbc._typing import Bools, Floats, Ints

Merits = Callable[[Sequence[Ints]], Floats]

# Merits closer than this differ only by rounding.
TIE = 1e-12


def search_forward(merits: Merits, n_features: int) -> Ints:
    """From no features, make the best addition until none raises the merit."""
    chosen, merit = np.empty(0, dtype=np.int64), -np.inf
    while len(chosen) < n_features:
        others = np.delete(np.arange(n_features, dtype=np.int64), chosen)
        candidates = np.sort(np.column_stack([np.tile(chosen, (len(others), 1)), others]), axis=1)
        scores = merits(list(candidates))
        if scores.max() <= merit + TIE:
            break
        chosen, merit = candidates[scores.argmax()], scores.max()
    return chosen


def search_backward(merits: Merits, n_features: int) -> Ints:
    """From all features, make the best removal until every one lowers the merit."""
    chosen = np.arange(n_features, dtype=np.int64)
    merit = merits([chosen])[0]
    while len(chosen) > 1:
        # In batches, since all the candidates of one step hold the square of the number of features.
        batches = np.array_split(np.arange(len(chosen)), 1 + len(chosen) // 256)
        scores = np.concatenate([merits([np.delete(chosen, at) for at in batch]) for batch in batches])
        if scores.max() < merit - TIE:
            break
        chosen, merit = np.delete(chosen, scores.argmax()), scores.max()
    return chosen


def search_genetic(
    merits: Merits,
    n_features: int,
    rng: np.random.Generator,
    population_size: int,
    n_generations: int,
    crossover: float,
    mutation: float,
) -> Ints:
    """Goldberg's simple genetic algorithm on bit strings, carrying over the best. Ties go to fewer features."""
    sizes = rng.integers(1, n_features + 1, size=(population_size, 1))
    population = rng.permuted(np.arange(n_features) < sizes, axis=1)
    for generation in range(n_generations + 1):
        subsets = [member.nonzero()[0] for member in population]
        scores = merits(subsets)
        best = min(np.flatnonzero(scores >= scores.max() - TIE), key=lambda member: len(subsets[member]))
        if generation < n_generations:
            parents = rng.choice(population_size, size=(2, population_size // 2), p=roulette_shares(scores))
            children = breed(population[parents[0]], population[parents[1]], rng, crossover, mutation)
            population = np.vstack([population[best], children[: population_size - 1]])
    return subsets[best]


def roulette_shares(scores: Floats) -> Floats:
    """Each member's chance to be a parent: linear in merit, the best at twice the mean unless one would go below 0."""
    deviations = scores - scores.mean()
    reach = np.abs(deviations).max()
    shares = 1 + deviations / reach if reach > TIE else np.ones(len(scores))
    return shares / shares.sum()


def breed(mothers: Bools, fathers: Bools, rng: np.random.Generator, crossover: float, mutation: float) -> Bools:
    """Two children of each pair, by one-point crossover and bit flips. An empty child gets one feature at random."""
    n_pairs, n_features = mothers.shape
    cuts = rng.integers(1, max(n_features, 2), size=(n_pairs, 1))
    swapped = (np.arange(n_features) >= cuts) & (rng.random((n_pairs, 1)) < crossover)
    children = np.vstack([np.where(swapped, fathers, mothers), np.where(swapped, mothers, fathers)])
    children ^= rng.random(children.shape) < mutation
    empty = np.flatnonzero(~children.any(axis=1))
    children[empty, rng.integers(n_features, size=len(empty))] = True
    return children
