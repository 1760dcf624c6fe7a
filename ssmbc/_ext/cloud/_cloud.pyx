"""Loops over a cloud of points: EM for a small Gaussian mixture, the odds of labels, and what rounding hides."""
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free

from ssmbc._ext.checks cimport require

import numpy as np


cdef extern from "cloud_gaussians.h" nogil:
    enum:
        CLOUD_TILE
        CLOUD_LANES

    ctypedef struct cloud_mixture:
        int64_t N, K, W, T
        bint own_shapes
        const float *terms
        const double *total
        const double *floor
        float *resp
        double *size
        double *mean
        double *cov
        float *sums
        float *coefficients
        float *log_p
        double *square
        double *overall
        double *line
        uint8_t *rest

    void cloud_run(bint simd, const cloud_mixture *m, int64_t sweeps, double *loglik)


cdef extern from "cloud_gap.h" nogil:
    void cloud_odds(bint simd, int64_t n, const float *chance, const float *null, float *ratio, float *slope,
                    double *base)

TILE_ROWS = CLOUD_TILE


def run_gaussians(const float[:, :, ::1] terms, const double[:, ::1] total, const double[:, ::1] floor,
                  float[:, ::1] resp, double[::1] size, double[:, ::1] mean, double[:, :, ::1] cov, int64_t sweeps,
                  bint simd):
    """EM from ``resp``, which receives the last posteriors. cloud_gaussians.h describes each array.

    Components have shapes of their own if ``terms`` has the products for them. Then it returns the log-likelihood,
    less its constant."""
    cdef int64_t K = resp.shape[0], N = resp.shape[1], W = total.shape[0], T = terms.shape[1], n_tiles = terms.shape[0]
    cdef bint own_shapes = T > 1 + W
    cdef double loglik = 0
    require(K > 0 and N > 0 and W > 0 and sweeps > 0, "a component, a row, an axis and a sweep")
    require(terms.shape[2] == CLOUD_TILE and n_tiles == (N + CLOUD_TILE - 1) // CLOUD_TILE, "tiles of every row")
    require(T == 1 + W + own_shapes * W * (W + 1) // 2, "a term for each axis, and for all pairs of them or none")
    require(total.shape[1] == floor.shape[0] == floor.shape[1] == mean.shape[1] == cov.shape[1] == cov.shape[2] == W,
            "the same axes throughout")
    require(size.shape[0] == mean.shape[0] == K and cov.shape[0] == (K if own_shapes else 1), "room for the moments")
    cdef int64_t n_floats = K * (T * CLOUD_LANES + CLOUD_TILE + T), n_doubles = W * (2 * W + 1)
    cdef char *block = <char *> calloc(64 + n_doubles * sizeof(double) + n_floats * sizeof(float) + n_tiles * K, 1)
    if block == NULL:
        raise MemoryError
    cdef float *aligned = <float *> ((<size_t> block + n_doubles * sizeof(double) + 63) // 64 * 64)
    cdef cloud_mixture m = cloud_mixture(
        N=N, K=K, W=W, T=T, own_shapes=own_shapes, terms=&terms[0, 0, 0], total=&total[0, 0], floor=&floor[0, 0],
        resp=&resp[0, 0], size=&size[0], mean=&mean[0, 0], cov=&cov[0, 0, 0], square=<double *> block, sums=aligned,
        log_p=aligned + K * T * CLOUD_LANES, coefficients=aligned + n_floats - K * T,
        overall=<double *> block + W * W, line=<double *> block + 2 * W * W, rest=<uint8_t *> (aligned + n_floats),
    )
    with nogil:
        cloud_run(simd, &m, sweeps, &loglik)
    free(block)
    return loglik if own_shapes else NAN


def label_odds(const float[:, ::1] chance, const float[::1] null, float[:, ::1] slope, double[::1] base, bint simd):
    """Each model's log likelihood ratio against the ``null``: ``base``, plus the ``slope`` of each row with a label.

    ``chance`` is models x rows. Every chance of a label is from 1e-9 to 0.9999."""
    cdef int64_t model, n = null.shape[0]
    require(chance.shape[1] == slope.shape[1] == n, "the same rows throughout")
    require(chance.shape[0] == slope.shape[0] == base.shape[0], "slopes and a base for each model")
    cdef float[::1] ratio = np.empty(n, dtype=np.float32)
    with nogil:
        for model in range(chance.shape[0]):
            cloud_odds(simd, n, &chance[model, 0], &null[0], &ratio[0], &slope[model, 0], &base[model])


def rounding_variance(const float[:, ::1] ordered, double[::1] variance):
    """Per sorted row: the variance of spreading each run of ties evenly over the step to its nearer neighbor."""
    cdef int64_t j, i, start, n = ordered.shape[1]
    cdef double below, above, total
    require(variance.shape[0] == ordered.shape[0], "a variance for each row")
    with nogil:
        for j in range(ordered.shape[0]):
            start, below, total = 0, INFINITY, 0
            for i in range(1, n + 1):
                above = ordered[j, i] - ordered[j, i - 1] if i < n else INFINITY
                if above != 0:
                    if 1 < i - start < n:
                        total += min(below, above) ** 2 * (i - start - 1)
                    start, below = i, above
            variance[j] = total / 12 / max(n, 1)
