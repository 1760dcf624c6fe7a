"""The way to the compiled EM, which reads rows in tiles. An engine is one run of one covariance model on them."""

import math

import numpy as np

from ssmbc._ext.gaussian._gaussian import MODELS, TILE, GaussianEngine, Splits, Tiles, best_after
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints

__all__ = ["MODELS", "TILE", "GaussianEngine", "Splits", "Tiles", "best_after", "plain_tiles", "tile", "tile_blocks"]

BLOCK_CELLS = 1 << 15  # rows are read in blocks of so many values, so that no step needs a copy of the table


def tile(values: Floats | Ints, padding: float = 0.0) -> Floats:
    """Return rows x features as tiles x features x TILE, or a value for each row as tiles x TILE."""
    n_tiles = math.ceil(len(values) / TILE)
    padded = np.full((n_tiles * TILE, *values.shape[1:]), padding)
    padded[: len(values)] = values
    return np.ascontiguousarray(padded.reshape(n_tiles, TILE, *values.shape[1:]).swapaxes(1, -1))


def plain_tiles(X: Floats) -> Tiles:
    """Return the tiles of rows that have no labels or weights, and whose components may be as narrow as they like."""
    return Tiles(tile(X), tile(np.ones(len(X))), None, np.zeros(X.shape[1]), use_simd())


def tile_blocks(n_rows: int, n_features: int) -> list[slice]:
    """Return ranges that cover the rows, each of whole tiles."""
    step = max(BLOCK_CELLS // (n_features * TILE), 1) * TILE
    return [slice(start, start + step) for start in range(0, n_rows, step)]
