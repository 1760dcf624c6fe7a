"""Loops over pairs of rows: distances, and comparisons of sorted distances."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from ssmbc._ext.checks cimport are_offsets, require


cdef extern from "pairs.h" nogil:
    enum:
        LANES "PANEL_ROWS"
    double key_distance(int64_t key)
    void sweep_panel(
        int simd, const double *X, int64_t n_features, const int64_t *bounds, int64_t n_clusters, const double *panel,
        int64_t first, double *own, double *nearest, int64_t *keys,
    )

PANEL_ROWS = LANES


def sweep_distances(
    const double[:, ::1] X,
    const int64_t[::1] bounds,
    int64_t start,
    int64_t stop,
    double[:, ::1] panel,
    double[::1] own,
    double[::1] nearest,
    int64_t[::1] keys,
    bint simd,
):
    """Measure rows ``start`` to ``stop`` against the others. Cluster k is rows ``bounds[k]`` to ``bounds[k + 1]``.

    ``start`` is a multiple of PANEL_ROWS, and so is ``stop`` unless it is the number of rows. ``panel`` is scratch,
    features by PANEL_ROWS. The outputs span all rows, and only these rows' share is written: ``own`` (summed distance
    to the row's cluster) and ``nearest`` (least mean distance to another), or None for both, and ``keys`` (one for each
    pair, as pairs.h defines them), or None.
    """
    cdef int64_t n_rows = X.shape[0], n_features = X.shape[1], first = start, lane, feature
    cdef bint wants_means = own is not None, wants_keys = keys is not None
    cdef double panel_own[LANES]
    cdef double panel_nearest[LANES]
    require(n_features > 0 and are_offsets(bounds, bounds.shape[0] - 1, n_rows), "features, and bounds of the rows")
    require(0 <= start <= stop <= n_rows and start % LANES == 0 and (stop % LANES == 0 or stop == n_rows),
            "a range of whole panels")
    require(panel.shape[0] == n_features and panel.shape[1] == LANES, "a panel of features by PANEL_ROWS")
    require(not wants_means or own.shape[0] == nearest.shape[0] == n_rows, "two means for each row")
    require(not wants_keys or keys.shape[0] == n_rows * (n_rows - 1) // 2, "a key for each pair")
    cdef int64_t *all_keys = &keys[0] if wants_keys else NULL
    with nogil:
        while first < stop:
            for lane in range(LANES):
                panel_own[lane] = 0.0
                panel_nearest[lane] = INFINITY
                for feature in range(n_features):
                    panel[feature, lane] = X[min(first + lane, n_rows - 1), feature]
            sweep_panel(
                simd, &X[0, 0], n_features, &bounds[0], bounds.shape[0] - 1, &panel[0, 0], first,
                &panel_own[0] if wants_means else NULL, panel_nearest,
                all_keys + first * n_rows - first * (first + 1) // 2 if wants_keys else NULL,
            )
            if wants_means:
                for lane in range(min(<int64_t>LANES, stop - first)):
                    own[first + lane] = panel_own[lane]
                    nearest[first + lane] = panel_nearest[lane]
            first += LANES


def count_discordant(const int64_t[::1] keys):
    """From sorted keys: how often a within-cluster distance exceeds a between-cluster one, and how often they tie."""
    cdef int64_t n_between = 0, n_within_run = 0, discordant = 0, tied = 0, is_between
    cdef int64_t previous = 0
    cdef Py_ssize_t pair
    with nogil:
        for pair in range(keys.shape[0]):
            is_between = keys[pair] & 1
            n_within_run = (n_within_run & -<int64_t>(keys[pair] >> 1 == previous)) + 1 - is_between
            previous = keys[pair] >> 1
            n_between += is_between
            discordant += n_between & (is_between - 1)
            tied += n_within_run & -is_between
    return discordant, tied


def sum_gaps(const int64_t[::1] keys, int64_t is_between, int64_t cut):
    """Over the between-cluster pairs in ``keys``, or the within-cluster ones, sum |distance - the distance of cut|."""
    cdef double total = 0.0, cut_distance = key_distance(cut)
    cdef int64_t is_skipped
    cdef Py_ssize_t pair
    with nogil:
        for pair in range(keys.shape[0]):
            # A pair of the other kind is replaced by the cut, through a mask: a branch could not be predicted.
            is_skipped = (keys[pair] ^ is_between) & 1
            total += fabs(key_distance(keys[pair] ^ ((keys[pair] ^ cut) & -is_skipped)) - cut_distance)
    return total
