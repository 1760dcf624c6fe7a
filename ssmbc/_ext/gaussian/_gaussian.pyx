"""EM for a Gaussian mixture under one of the 14 covariance models."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

import numpy as np


cdef extern from "gaussian_state.h":
    enum:
        ROWS "TILE"
        LANES

    ctypedef struct TiledRows:
        int64_t n_tiles, d
        const double *tiles
        const double *weight
        const double *label
        const double *variance

    ctypedef struct EMState:
        int64_t G, d, size
        char volume, shape, orientation
        int is_warm
        double loglik, entropy, log_noise, prior_count, shrinkage, pooled_rows
        const double *prior_scatter
        const double *ridge
        const double *second_moment
        double *slopes
        double *counts
        double *centers
        double *scatters
        double *proportions
        double *means
        double *covariances
        double *factors
        double *log_dets
        double *volumes
        double *axes
        double *n
        double *W
        double *turned
        double *spare
        double *along
        double *spreads
        double *z
        double *y
        double *totals

cdef extern from "gaussian_sweep.h" nogil:
    int64_t count_totals(int64_t d, int is_diagonal)
    void sweep_rows(int simd, const TiledRows *table, EMState *m, double *scores)

cdef extern from "gaussian_models.h" nogil:
    void maximize(int simd, EMState *m, double slack)
    void factor_covariances(int simd, const TiledRows *table, EMState *m, int *is_sound)
    bint is_narrow(const TiledRows *table, EMState *m, int64_t k, double of_pooled, double of_table)

cdef extern from "gaussian_split.h" nogil:
    void find_long_axes(double *C, int is_full, int64_t d, int64_t n_axes, double *steps, double *v)
    void split_sums(
        EMState *m, const double *counts, const double *centers, const double *scatters, int64_t size, int64_t k,
        const double *step,
    )

TILE = ROWS
MODELS = ("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")

# An M-step with no closed form may leave this share of EM's last gain for the next one.
cdef double UNFINISHED = 0.1
# Nor need it go below this cost per row, where rounding rules.
cdef double LEAST_SLACK = 1e-12


cdef class Tiles:
    """Rows as a sweep reads them: ``values`` is tiles x features x TILE, and ``weight`` and ``label`` tiles x TILE.

    Padding has weight 0. A label is a component, or -1; ``label`` may be None. ``variance`` is each feature's.
    """

    cdef TiledRows table
    cdef object arrays
    cdef bint simd
    cdef double n_rows

    def __cinit__(
        self,
        const double[:, :, ::1] values not None,
        const double[:, ::1] weight not None,
        const double[:, ::1] label,
        const double[::1] variance not None,
        bint simd,
    ):
        cdef int64_t n_tiles = values.shape[0], d = values.shape[1], row
        if n_tiles < 1 or d < 1 or values.shape[2] != ROWS or variance.shape[0] != d:
            raise ValueError("values must be tiles x features x TILE, with a variance for each feature.")
        if weight.shape[0] != n_tiles or weight.shape[1] != ROWS:
            raise ValueError("weight must be tiles x TILE.")
        if label is not None and (label.shape[0] != n_tiles or label.shape[1] != ROWS):
            raise ValueError("label must be tiles x TILE.")
        self.arrays = values, weight, label, variance
        self.simd = simd
        self.table = TiledRows(n_tiles, d, &values[0, 0, 0], &weight[0, 0], NULL, &variance[0])
        if label is not None:
            self.table.label = &label[0, 0]
        for row in range(n_tiles * ROWS):
            self.n_rows += self.table.weight[row]


cdef class Splits:
    """The ways to cut one component of some sums in half: across each of its ``n_axes`` longest axes.

    Length is measured on standardized features. Way ``k * n_axes + a`` cuts component k across its axis a.
    """

    cdef const double[::1] counts
    cdef const double[:, ::1] centers, scatters
    cdef double *steps
    cdef int64_t n_axes

    def __cinit__(
        self,
        Tiles tiles not None,
        const double[::1] counts not None,
        const double[:, ::1] centers not None,
        const double[:, ::1] scatters not None,
        int64_t n_axes,
    ):
        cdef int64_t G = centers.shape[0], d = tiles.table.d, size = scatters.shape[1], k, i
        if G < 1 or counts.shape[0] != G + 1 or centers.shape[1] != d or scatters.shape[0] != G:
            raise ValueError("Give a count, a center and a scatter for each component, and a count for the noise.")
        if (size != d and size != d * d) or not 1 <= n_axes <= d:
            raise ValueError("Scatters must be flat or diagonal, and there are no more axes than features.")
        self.counts, self.centers, self.scatters, self.n_axes = counts, centers, scatters, n_axes
        self.steps = <double *>malloc((G * n_axes * d + size + 2 * d) * sizeof(double))
        if self.steps == NULL:
            raise MemoryError
        cdef double *C = self.steps + G * n_axes * d
        cdef double *sd = C + size
        with nogil:
            for i in range(d):
                sd[i] = sqrt(tiles.table.variance[i])
            for k in range(G):
                for i in range(size):
                    C[i] = scatters[k, i] / (counts[k] * sd[i % d] * sd[i if size == d else i // d])
                find_long_axes(C, size != d, d, n_axes, self.steps + k * n_axes * d, sd + d)
            for i in range(G * n_axes * d):
                self.steps[i] *= sd[i % d]

    def __dealloc__(self):
        free(self.steps)

    def __len__(self):
        return self.centers.shape[0] * self.n_axes


cdef inline double *take(double **cursor, int64_t size) noexcept:
    cursor[0] += size
    return cursor[0] - size


cdef class GaussianEngine:
    """One model with ``n_components`` on some rows. ``log_noise`` is the log density of the uniform component.

    Statistics and parameters both come as three arrays: a number for each component and then the noise, a vector for
    each component, and a flat matrix for each component, which is only its diagonal if the model's name ends in I.
    """

    cdef EMState m
    cdef Tiles tiles
    cdef str model
    cdef double *memory
    cdef const double[::1] prior_scatter, ridge, second_moment  # they keep alive what the state points to
    cdef double gain
    cdef int has_parameters
    cdef readonly int64_t n_iter
    cdef readonly bint converged

    def __cinit__(self, Tiles tiles not None, str model not None, int64_t n_components, double log_noise=0.0):
        if model not in MODELS or n_components < 1:
            raise ValueError("An engine needs one of MODELS, and at least one component.")
        cdef EMState *m = &self.m
        cdef int64_t G = n_components, d = tiles.table.d
        m.volume, m.shape, m.orientation = ord(model[0]), ord(model[1]), ord(model[2])
        cdef int64_t size = d if m.orientation == b"I" else d * d
        cdef int64_t n_totals = (G + 1) * count_totals(d, m.orientation == b"I") * LANES
        self.tiles = tiles
        self.model = model
        m.G, m.d, m.size = G, d, size
        m.log_noise = log_noise

        # One block holds every array. _read and _write count on the order of the statistics, and of the parameters.
        cdef int64_t n_doubles = 8 + (G + 1 + d) * ROWS + n_totals + 5 * G + 2 + 5 * G * d + (6 * G + 2) * size
        self.memory = <double *>malloc(n_doubles * sizeof(double))
        if self.memory == NULL:
            raise MemoryError
        cdef double *at = self.memory + (8 - <size_t>self.memory // 8 % 8)  # the start of a cache line
        m.z, m.y, m.totals = take(&at, (G + 1) * ROWS), take(&at, d * ROWS), take(&at, n_totals)
        m.counts, m.centers, m.scatters = take(&at, G + 1), take(&at, G * d), take(&at, G * size)
        m.proportions, m.means, m.covariances = take(&at, G + 1), take(&at, G * d), take(&at, G * size)
        m.factors, m.axes, m.W = take(&at, G * size), take(&at, G * size), take(&at, G * size)
        m.turned, m.spare = take(&at, G * size), take(&at, 2 * size)
        m.log_dets, m.volumes, m.n = take(&at, G), take(&at, G), take(&at, G)
        m.along, m.spreads, m.slopes = take(&at, G * d), take(&at, G * d), take(&at, G * d)
        m.loglik = NAN

    def __dealloc__(self):
        free(self.memory)

    @property
    def loglik(self):
        """Of the parameters as they stand. NaN if they are singular, or there are none."""
        return self.m.loglik

    @property
    def entropy(self):
        """The ICL's classification entropy: minus the sum of the log of each row's largest posterior."""
        return self.m.entropy

    def set_prior(self, const double[::1] scatter not None, double count, double shrinkage):
        """Add ``scatter`` and ``count`` to each component's sums, and ``shrinkage`` rows at 0 to its mean."""
        if scatter.shape[0] != self.m.size:
            raise ValueError("The prior's scatter must have the size of a component's.")
        self.prior_scatter = scatter
        self.m.prior_scatter = &scatter[0]
        self.m.prior_count = count
        self.m.shrinkage = shrinkage

    def regularize(self, const double[::1] ridge not None, double pooled_rows):
        """Give each component ``pooled_rows`` rows of the pooled covariance, and add ``ridge`` to its covariance."""
        if ridge.shape[0] != self.m.size:
            raise ValueError("The ridge must have the size of a component's scatter.")
        self.ridge = ridge
        self.m.ridge = &ridge[0]
        self.m.pooled_rows = pooled_rows

    def start(self, counts, centers, scatters, double tol, const double[:, ::1] axes=None):
        """Take the first step of EM from these sums. EVE and VVE start from ``axes``, one in each row, if given."""
        cdef int64_t k
        self._write(self.m.counts, counts, centers, scatters)
        self.m.second_moment = NULL
        self.m.is_warm = axes is not None
        if axes is not None:
            if self.m.orientation != b"E" or axes.shape[0] != self.m.d or axes.shape[1] != self.m.d:
                raise ValueError("axes must be features x features, for a model that shares them.")
            memcpy(self.m.axes, &axes[0, 0], self.m.size * sizeof(double))
            for k in range(self.m.G):
                self.m.volumes[k] = 1.0
        with nogil:
            self._first_step(tol)

    def start_pooled(
        self,
        const double[::1] counts not None,
        const double[:, ::1] centers not None,
        const double[::1] second_moment not None,
        double tol,
    ):
        """As ``start``, for the short way of gaussian_pooled.h. ``second_moment`` is the mean of x x' over the rows."""
        cdef int64_t G = self.m.G, d = self.m.d
        if counts.shape[0] != G + 1 or centers.shape[0] != G or centers.shape[1] != d or len(second_moment) != d * d:
            raise ValueError("Give a count and a center for each component, a count for the noise, and a flat matrix.")
        if self.model != "EEE" or counts[G] or self.m.prior_scatter != NULL:
            raise ValueError("The model must be EEE, with no noise and no prior.")
        memcpy(self.m.counts, &counts[0], (G + 1) * sizeof(double))
        memcpy(self.m.centers, &centers[0, 0], G * d * sizeof(double))
        self.second_moment = second_moment
        self.m.second_moment = &second_moment[0]
        with nogil:
            self._first_step(tol)

    def start_splits(self, Splits splits not None, double tol):
        """For each of the ``splits`` of a component fewer, an engine like this one that has taken its first step."""
        cdef int64_t d = self.m.d, size = splits.scatters.shape[1], way
        cdef GaussianEngine twin
        if splits.centers.shape[0] != self.m.G - 1 or splits.centers.shape[1] != d or size < self.m.size:
            raise ValueError("The splits must be of sums with a component fewer, and whole if the model needs that.")
        for way in range(len(splits)):
            twin = GaussianEngine.__new__(GaussianEngine, self.tiles, self.model, self.m.G, self.m.log_noise)
            if self.m.prior_scatter != NULL:
                twin.set_prior(self.prior_scatter, self.m.prior_count, self.m.shrinkage)
            if self.m.ridge != NULL:
                twin.regularize(self.ridge, self.m.pooled_rows)
            with nogil:
                split_sums(
                    &twin.m, &splits.counts[0], &splits.centers[0, 0], &splits.scatters[0, 0], size,
                    way // splits.n_axes, splits.steps + way * d,
                )
                twin._first_step(tol)
            yield twin

    cpdef run(self, int64_t n_steps, double tol):
        """Go on until a step changes the log-likelihood by less than ``tol`` per row, or for ``n_steps``."""
        with nogil:
            self.converged = self.gain < tol * self.tiles.n_rows
            while n_steps > 0 and not self.converged and isfinite(self.m.loglik):
                self._step(tol)
                n_steps -= 1

    def set_parameters(self, proportions, means, covariances):
        """Hold these parameters, for ``sweep`` or ``log_joint``."""
        self._write(self.m.proportions, proportions, means, covariances)
        self.gain = INFINITY
        self.m.loglik = NAN
        self.m.is_warm = False
        self.m.second_moment = NULL
        with nogil:
            factor_covariances(self.tiles.simd, &self.tiles.table, &self.m, &self.has_parameters)
        if not self.has_parameters:
            raise ValueError("The parameters are singular.")

    def sweep(self):
        """Take the E-step at the parameters, which gives the log-likelihood and the statistics."""
        self._sweep(NULL)

    def log_joint(self):
        """The log of proportion times density, (components + 1) x rows with their padding, whatever the labels.

        After ``start_pooled``, each row's are off by a term that the components share."""
        scores = np.empty((self.m.G + 1, self.tiles.table.n_tiles * ROWS))
        cdef double[:, ::1] view = scores
        self._sweep(&view[0, 0])
        return scores

    def narrow(self, double of_pooled, double of_table):
        """The components that vary no more, in some direction, than these shares of the pooled and whole variance."""
        if not isfinite(self.m.loglik):
            raise ValueError("The engine holds no fit.")
        return [k for k in range(self.m.G) if is_narrow(&self.tiles.table, &self.m, k, of_pooled, of_table)]

    def statistics(self):
        """The counts, centers and scatters of the last sweep."""
        if self.m.second_moment != NULL:
            raise ValueError("The short way keeps no scatters.")
        return self._read(self.m.counts)

    def parameters(self):
        """The proportions, means and covariances."""
        return self._read(self.m.proportions)

    cdef _sweep(self, double *scores):
        if not self.has_parameters:
            raise ValueError("The engine holds no parameters.")
        with nogil:
            sweep_rows(self.tiles.simd, &self.tiles.table, &self.m, scores)

    cdef void _first_step(self, double tol) noexcept nogil:
        self.n_iter = 0
        self.gain = 0.0
        self.m.loglik = -INFINITY
        self._step(tol)

    cdef void _step(self, double tol) noexcept nogil:
        cdef double last = self.m.loglik
        cdef double enough = tol * self.tiles.n_rows
        cdef double slack = max(enough, LEAST_SLACK * self.tiles.n_rows)
        if isfinite(self.gain):
            slack = max(slack, UNFINISHED * self.gain)
        maximize(self.tiles.simd, &self.m, slack)
        factor_covariances(self.tiles.simd, &self.tiles.table, &self.m, &self.has_parameters)
        if self.has_parameters:
            sweep_rows(self.tiles.simd, &self.tiles.table, &self.m, NULL)
        if not self.has_parameters or not isfinite(self.m.loglik):
            self.m.loglik = NAN
        self.gain = fabs(self.m.loglik - last)
        self.converged = self.gain < enough
        self.n_iter += 1

    cdef _write(
        self, double *to, const double[::1] numbers, const double[:, ::1] vectors, const double[:, ::1] matrices
    ):
        cdef int64_t G = self.m.G, d = self.m.d, size = self.m.size
        if numbers is None or vectors is None or matrices is None or numbers.shape[0] != G + 1:
            raise ValueError("Give a number for each component, and one for the noise.")
        if vectors.shape[0] != G or vectors.shape[1] != d or matrices.shape[0] != G or matrices.shape[1] != size:
            raise ValueError("Give a vector and a flat matrix for each component.")
        memcpy(to, &numbers[0], (G + 1) * sizeof(double))
        memcpy(to + G + 1, &vectors[0, 0], G * d * sizeof(double))
        memcpy(to + G + 1 + G * d, &matrices[0, 0], G * size * sizeof(double))

    cdef tuple _read(self, const double *source):
        if not isfinite(self.m.loglik):
            raise ValueError("The engine holds no fit.")
        cdef int64_t G = self.m.G, first_matrix = G + 1 + G * self.m.d
        values = np.empty(first_matrix + G * self.m.size)
        cdef double[::1] view = values
        memcpy(&view[0], source, view.shape[0] * sizeof(double))
        return values[: G + 1], values[G + 1 : first_matrix].reshape(G, -1), values[first_matrix:].reshape(G, -1)


def best_after(engines, int64_t n_steps, Py_ssize_t count, int64_t max_iter, double tol):
    """The best ``count`` of the ``engines`` that are sound after ``n_steps`` more, best first."""
    cdef GaussianEngine engine
    cdef list best = []
    cdef Py_ssize_t place
    for engine in engines:
        if engine is None:
            raise TypeError("None is no engine.")
        PyErr_CheckSignals()
        engine.run(min(n_steps, max_iter - engine.n_iter), tol)
        if isfinite(engine.m.loglik):
            place = len(best)
            while place and (<GaussianEngine>best[place - 1]).m.loglik < engine.m.loglik:
                place -= 1
            best.insert(place, engine)
            del best[count:]
    return best
