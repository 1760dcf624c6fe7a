"""EM for the subspace mixtures: the loop over sweeps and its M-step, without the GIL."""
from libc.math cimport INFINITY, M_PI, exp, fabs, lgamma, log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from ssmbc._ext.em.em_labels cimport Labeling, choose_owners, emission, fit_rates
from ssmbc._ext.em.em_sweep cimport (EM_LOG_2PI, em_log, em_model, em_outputs, em_rows, em_scratch_size, em_sums,
                                     em_sums_at, em_sums_size, em_sweep, em_term)
from ssmbc._ext.em.em_switches cimport (Column, choose_switches, fit_coefficients, fit_normal, larger, pool, set_prior,
                                        weigh_switches)


cdef enum:
    CHUNK_ROWS = 2048   # a chunk has at least this many rows
    MOST_CHUNKS = 64
    MOST_BLOCKS = 32

cdef double FAR = 1e8   # a squared distance past which subtracting the background's term would lose digits


cdef inline double log_choose(double n, double k) noexcept nogil:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


cdef class Rows:
    """The arrays that a sweep reads, held so that many engines can share them. em_types.h describes each."""

    cdef em_rows c
    cdef const int64_t *first_level
    cdef const double *floor
    cdef int64_t widest
    cdef double total_weight
    cdef bint gappy
    cdef object arrays

    def __init__(self, const double[:, ::1] x, const uint8_t[::1] gaps, const double[::1] floor,
                 const int64_t[::1] order, const int64_t[::1] first_parent, const int64_t[::1] parent,
                 const double[::1] slope, const int32_t[:, ::1] levels, const int64_t[::1] first_level,
                 const int64_t[::1] label, const double[:, ::1] soft, const double[::1] weight):
        cdef int64_t i
        cdef uint8_t[::1] is_parent = bytearray(x.shape[1] + 1)
        for i in range(parent.shape[0]):
            is_parent[parent[i]] = 1
        self.arrays = (
            x, gaps, floor, order, first_parent, parent, slope, is_parent, levels, first_level, label, soft, weight
        )
        self.c = em_rows(
            N=x.shape[0], F=x.shape[1], D=levels.shape[1], L=first_level[levels.shape[1]], C=soft.shape[1],
            x=&x[0, 0], levels=&levels[0, 0], weight=&weight[0], label=&label[0], soft=&soft[0, 0], gaps=&gaps[0],
            order=&order[0], first_parent=&first_parent[0], parent=&parent[0], slope=&slope[0],
            is_parent=&is_parent[0],
        )
        self.first_level, self.floor, self.widest = &first_level[0], &floor[0], 4
        for i in range(self.c.D):
            self.widest = max(self.widest, first_level[i + 1] - first_level[i])
        for i in range(self.c.N):
            self.total_weight += weight[i]
            self.gappy |= gaps[i]


cdef class Engine:
    """One run of EM. It updates the arrays of ``mixture`` and ``outputs`` in place.

    An iteration is ``maximize``, ``sweep`` over every chunk (from any threads), then ``collect``; ``run`` repeats
    them. To start from posteriors, sweep and collect first. To start from parameters, ``prepare`` comes before that.
    """

    cdef Rows rows
    cdef em_model model
    cdef em_outputs out
    cdef em_sums sums
    cdef Column column
    cdef Labeling labeling
    cdef double[::1] weight
    cdef double[:, :, ::1] mean, var
    cdef double[:, ::1] rho, log_level
    cdef uint8_t[:, ::1] own
    cdef object arrays
    cdef void *blocks[MOST_BLOCKS]
    cdef double *buffers
    cdef double *owner_table
    cdef uint8_t *current
    cdef int64_t n_blocks, chunk_rows, buffer_size, fewest_new, stalls
    cdef bint simd, fitted, reassign, allow_new
    cdef double tol, least_mass, best_score
    cdef readonly int64_t n_chunks, n_iter, df, dying
    cdef readonly double loglik, score
    cdef readonly bint converged

    def __init__(self, Rows rows, mixture, outputs, rules, bint simd):
        cdef double[:, ::1] resp = outputs.resp
        cdef double[::1] density = outputs.density, distance = outputs.distance, precision = outputs.precision
        cdef double[::1] rate = mixture.rate
        cdef int64_t[::1] owner = mixture.owner
        cdef int64_t K = owner.shape[0], C = rows.c.C
        self.rows, self.simd, self.arrays = rows, simd, (resp, density, distance, precision, rate, owner)
        self.weight, self.mean, self.var = mixture.weight, mixture.mean, mixture.var
        self.rho, self.log_level, self.own = mixture.rho, mixture.log_level, mixture.own
        self.tol, self.least_mass = rules.tol, rules.least_mass
        self.reassign, self.allow_new, self.fewest_new = rules.reassign, rules.allow_new, rules.fewest_new
        self.out = em_outputs(resp=&resp[0, 0], density=&density[0], distance=&distance[0], precision=&precision[0])
        self.labeling = Labeling(K=K, C=C, modeled=rules.model_labels, owner=&owner[0], rate=&rate[0],
                                 error=mixture.error, least_error=rules.least_error, most_error=rules.most_error)
        self.chunk_rows = max(<int64_t> CHUNK_ROWS, 32 * (rows.c.N // (32 * MOST_CHUNKS) + 1))
        self.n_chunks = max(1, (rows.c.N + self.chunk_rows - 1) // self.chunk_rows)
        self.buffer_size = em_sums_size(&rows.c, K) + 8  # the gap keeps threads off each other's cache lines
        self.buffers = self.doubles(self.n_chunks * self.buffer_size)
        self.sums = em_sums_at(self.buffers, &rows.c, K)
        self.owner_table = self.doubles((C + 1) * (C + 1))
        self.score = self.best_score = -INFINITY
        self.dying = -1
        self.build_model(K, 0 if mixture.nu == INFINITY else mixture.nu)
        self.build_column(K)

    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.n_blocks):
            free(self.blocks[i])

    cdef double *doubles(self, int64_t count) except NULL:
        """Zeroed memory that lives as long as the engine."""
        cdef void *block = calloc(count + 1, sizeof(double))
        if block == NULL:
            raise MemoryError()
        self.blocks[self.n_blocks] = block
        self.n_blocks += 1
        return <double *> block

    cdef build_model(self, int64_t K, double nu):
        cdef em_model *m = &self.model
        cdef int64_t k, c, F = self.rows.c.F, width = self.rows.c.C + 1, cells = self.mean.shape[0] * K * F
        m.K, m.nu, m.thesis = K, nu, self.mean.shape[0] == 2
        m.mean, m.var, m.log_level = &self.mean[0, 0, 0], &self.var[0, 0, 0], &self.log_level[0, 0]
        m.emit, m.log_emit = self.doubles(K * width), self.doubles(K * width)
        m.log_weight, m.offset, m.half_log_det = self.doubles(K), self.doubles(K), self.doubles(K)
        m.half_log_var, m.precision = self.doubles(cells), self.doubles(cells)
        m.log_norm, m.shared_mean, m.shared_precision = self.doubles(F + 1), self.doubles(F), self.doubles(F)
        m.used, m.first_term = <int64_t *> self.doubles(F), <int64_t *> self.doubles(K + 1)
        m.by_column = self.doubles(4 * K * F * self.rows.gappy)
        m.terms = <em_term *> self.doubles(3 * K * F)
        for k in range(K):
            for c in range(width):
                m.emit[k * width + c] = 1
        for c in range(1, F + 1):
            if nu == 0:
                m.log_norm[c] = -0.5 * c * EM_LOG_2PI
            elif c == 1:
                m.log_norm[c] = lgamma(0.5 * (nu + 1)) - lgamma(0.5 * nu) - 0.5 * log(nu * M_PI)
            else:
                m.log_norm[c] = m.log_norm[c - 2] + em_log(0.5 * (nu + c - 2) / (nu * M_PI))

    cdef build_column(self, int64_t K):
        cdef Column *c = &self.column
        cdef int64_t a, widest = self.rows.widest
        c.K, c.choice, c.sums = K, self.doubles(K + 1), self.doubles(K * widest)
        c.prior_level, c.total, c.coefficients = self.doubles(widest), self.doubles(widest), self.doubles(widest)
        c.alone, c.shared = self.doubles(K), self.doubles(K)
        c.trial = <uint8_t *> self.doubles(K)
        c.best, self.current = c.trial + K, c.trial + 2 * K
        for a in range(1, K + 1):
            c.choice[a] = log(K) + log_choose(K, a)

    @property
    def error(self):
        """The estimated share of wrong labels."""
        return self.labeling.error

    @property
    def done(self):
        """Whether the score has stopped rising, or a component has lost its rows (``dying`` names it)."""
        return self.converged or self.dying >= 0

    def run(self, int64_t sweeps):
        """Iterate on this thread, at most ``sweeps`` times."""
        cdef int64_t _
        cdef bint failed = False
        with nogil:
            for _ in range(sweeps):
                self.c_maximize()
                failed = self.c_sweep(0, self.n_chunks)
                if failed:
                    break
                self.c_collect()
                if self.converged or self.dying >= 0:
                    break
        if failed:
            raise MemoryError()

    def maximize(self):
        """Fit the parameters to the collected sums."""
        with nogil:
            self.c_maximize()

    def prepare(self):
        """Take the parameters as they stand."""
        with nogil:
            self.c_prepare()

    def sweep(self, int64_t first_chunk, int64_t last_chunk):
        """Sum each chunk of rows in the half-open range into its own buffer."""
        cdef bint failed
        with nogil:
            failed = self.c_sweep(first_chunk, last_chunk)
        if failed:
            raise MemoryError()

    def collect(self):
        """Add up the chunks in order, and score the fit."""
        with nogil:
            self.c_collect()

    def weigh(self, double[:, ::1] relevance):
        """After ``maximize``: the probability that each switch is on. ``own`` becomes the best switches found."""
        cdef Column *c = &self.column
        cdef int64_t j, k, n_on = self.count_switched_columns()
        c.best_on, c.best_off = self.doubles(c.K), self.doubles(c.K)
        with nogil:
            for j in range(self.own.shape[1]):
                self.load_column(j, n_on)
                weigh_switches(c, self.current)
                for k in range(c.K):
                    relevance[k, j] = 1 / (1 + exp(c.best_off[k] - c.best_on[k]))
                    self.own[k, j] = c.best[k]
        c.best_on = c.best_off = NULL

    cdef bint c_sweep(self, int64_t first_chunk, int64_t last_chunk) noexcept nogil:
        cdef double *scratch = <double *> malloc(em_scratch_size(&self.rows.c, self.model.K) * sizeof(double))
        cdef int64_t chunk
        if scratch == NULL:
            return True
        for chunk in range(first_chunk, last_chunk):
            em_sweep(self.simd, &self.rows.c, &self.model, &self.out, chunk * self.chunk_rows,
                     min((chunk + 1) * self.chunk_rows, self.rows.c.N), self.fitted,
                     self.buffers + chunk * self.buffer_size, scratch)
        free(scratch)
        return False

    cdef void c_collect(self) noexcept nogil:
        cdef int64_t chunk, i, k, other, peers, size = self.buffer_size
        cdef double *buffers = self.buffers
        cdef double previous = self.score, step = self.tol * self.rows.total_weight
        for chunk in range(1, self.n_chunks):
            for i in range(size):
                buffers[i] += buffers[chunk * size + i]
        if not self.fitted:
            return
        self.loglik = self.sums.loglik[0]
        self.score = self.loglik - self.penalty()
        # The prior follows the fit, so the score can wobble: three sweeps without a new best also end the run.
        self.stalls = 0 if self.score > self.best_score + step else self.stalls + 1
        self.best_score = larger(self.best_score, self.score)
        self.converged = self.tol > 0 and (fabs(self.score - previous) < step or self.stalls >= 3)
        for k in range(self.model.K):
            if self.sums.mass[k] < self.least_mass:
                peers = 0
                for other in range(self.model.K):
                    peers += self.labeling.owner[other] == self.labeling.owner[k]
                if self.model.K > 1 and peers > (1 if self.labeling.owner[k] >= 0 else self.fewest_new):
                    self.dying = k

    cdef double penalty(self) noexcept nogil:
        """Half of what the BIC adds to -2 log L. Sets `df`."""
        cdef int64_t j, k, on, K = self.model.K, F = self.rows.c.F, columns = self.own.shape[1]
        cdef double code = 0
        self.df = K - 1 + (self.labeling.C + (self.labeling.C > 0) if self.labeling.modeled else 0)
        if self.model.thesis:
            self.df += 5 * K * F
        else:
            for j in range(columns):
                on = 0
                for k in range(K):
                    on += self.own[k, j]
                self.df += self.parameters(j) * (on + (on < K))
                code += self.column.choice[on]
            code += log_choose(columns, self.count_switched_columns())
        return 0.5 * self.df * log(self.rows.total_weight) + code

    cdef inline int64_t parameters(self, int64_t j) noexcept nogil:
        j -= self.rows.c.F
        return 2 if j < 0 else self.rows.first_level[j + 1] - self.rows.first_level[j] - 1

    cdef inline bint any_switch(self, int64_t j) noexcept nogil:
        cdef int64_t k
        for k in range(self.model.K):
            if self.own[k, j]:
                return True
        return False

    cdef int64_t count_switched_columns(self) noexcept nogil:
        cdef int64_t j, count = 0
        for j in range(self.own.shape[1]):
            count += self.any_switch(j)
        return count

    cdef void load_column(self, int64_t j, int64_t n_on) noexcept nogil:
        """Put column j's sums, prior and costs into `column`, given that `n_on` columns have a switch on."""
        cdef Column *c = &self.column
        cdef em_sums *s = &self.sums
        cdef int64_t k, cell, F = self.rows.c.F, others = n_on - self.any_switch(j)
        cdef double mass = 0, rescale
        c.discrete = j >= F
        c.width = self.parameters(j) + 1 if c.discrete else 4
        c.cost = 0.5 * self.parameters(j) * em_log(larger(self.rows.total_weight, 1))
        c.entry = em_log((self.own.shape[1] - others) / (others + 1.0))
        if c.discrete:
            for k in range(c.K):
                memcpy(c.sums + k * c.width, s.levels + k * self.rows.c.L + self.rows.first_level[j - F],
                       c.width * sizeof(double))
        else:
            for k in range(c.K):
                mass += s.mass[k]
            rescale = mass / s.precision[0]  # t precisions that average 1 reach the same optimum in fewer sweeps
            for k in range(c.K):
                cell = k * F + j
                c.sums[4 * k] = larger(s.mass[k] + (0 if self.model.thesis else s.part[cell]), 0)
                c.sums[4 * k + 1] = rescale * larger(s.mass_u[k] + (0 if self.model.thesis else s.part_a[cell]), 0)
                c.sums[4 * k + 2] = rescale * s.first[cell]
                c.sums[4 * k + 3] = rescale * s.second[cell]
                if c.sums[4 * k + 1] < 1e-9 * s.mass_u[k]:  # only rounding errors are left of a column of gaps
                    memset(c.sums + 4 * k, 0, 4 * sizeof(double))
            c.floor = self.rows.floor[j]
        set_prior(c)

    cdef void c_maximize(self) noexcept nogil:
        cdef int64_t j, k, n_on = self.count_switched_columns()
        cdef double mass = 0
        for k in range(self.model.K):
            mass += self.sums.mass[k] + 1e-9
        for k in range(self.model.K):
            self.weight[k] = (self.sums.mass[k] + 1e-9) / mass
        if self.labeling.modeled and self.fitted:
            fit_rates(&self.labeling, self.sums.votes)
            if self.reassign:
                choose_owners(&self.labeling, self.sums.votes, self.fewest_new, self.allow_new, self.owner_table)
        for j in range(self.own.shape[1]):
            self.load_column(j, n_on)
            if self.model.thesis:
                self.fit_thesis_column(j)
            else:
                self.fit_switched_column(j)
        self.n_iter += 1
        self.c_prepare()

    cdef void fit_switched_column(self, int64_t j) noexcept nogil:
        cdef Column *c = &self.column
        cdef int64_t k, F = self.rows.c.F
        cdef const double *sums
        for k in range(c.K):
            self.current[k] = self.own[k, j]
        choose_switches(c, self.current, self.n_iter % 4 == 0)
        pool(c, c.best)
        for k in range(c.K):
            self.own[k, j] = c.best[k]
            sums = c.sums + k * c.width if c.best[k] else c.total
            if c.discrete:
                fit_coefficients(c, sums, &self.log_level[k, self.rows.first_level[j - F]])
            else:
                fit_normal(c, sums, &self.mean[0, k, j], &self.var[0, k, j])

    cdef void fit_thesis_column(self, int64_t j) noexcept nogil:
        """Eqs. 5.26 to 5.31. The first step fits only theta, to the starting rows."""
        cdef Column *c = &self.column
        cdef int64_t k, s, cell
        cdef double theta[4]
        for k in range(c.K):
            if not self.fitted:
                fit_normal(c, c.sums + 4 * k, &self.mean[0, k, j], &self.var[0, k, j])
                continue
            cell = k * self.rows.c.F + j
            theta[0] = theta[1] = self.sums.part[cell]
            theta[2], theta[3] = self.sums.part_a[cell], self.sums.part_b[cell]
            for s in range(4):
                c.total[s] = c.sums[4 * k + s] - theta[s]
            fit_normal(c, theta, &self.mean[0, k, j], &self.var[0, k, j])
            if c.total[0] > 1e-6:
                fit_normal(c, c.total, &self.mean[1, k, j], &self.var[1, k, j])
            self.rho[k, j] = min(max(theta[0] / larger(c.sums[4 * k], 1e-12), 1e-9), 1 - 1e-9)

    cdef void c_prepare(self) noexcept nogil:
        """Derive from the parameters the tables that a sweep reads."""
        cdef em_model *m = &self.model
        cdef int64_t k, j, c, cell, F = self.rows.c.F, width = self.rows.c.C + 1
        self.fitted = True
        for k in range(m.K):
            m.log_weight[k] = log(self.weight[k])
            emission(&self.labeling, self.labeling.owner[k], m.emit + k * width)
            for c in range(k * width, (k + 1) * width):
                m.log_emit[c] = log(m.emit[c])
        for cell in range(self.mean.shape[0] * m.K * F):
            m.precision[cell] = 1 / m.var[cell]
            m.half_log_var[cell] = 0.5 * em_log(m.var[cell])
        for j in range(F if self.rows.gappy else 0):
            for k in range(m.K):
                cell, c = k * F + j, 4 * j * m.K + k
                m.by_column[c], m.by_column[c + m.K] = m.mean[cell], m.var[cell]
                m.by_column[c + 2 * m.K], m.by_column[c + 3 * m.K] = m.precision[cell], m.half_log_var[cell]
        if not m.thesis:
            self.prepare_terms()
            return
        m.n_used = F
        for j in range(F):
            m.used[j] = j
            for k in range(m.K):
                cell = k * F + j
                m.half_log_var[cell] = em_log(self.rho[k, j]) - m.half_log_var[cell]
                m.half_log_var[cell + m.K * F] = em_log(1 - self.rho[k, j]) - m.half_log_var[cell + m.K * F]

    cdef void prepare_terms(self) noexcept nogil:
        """Split each component's squared distance into the background's and the terms of its switched-on columns."""
        cdef em_model *m = &self.model
        cdef int64_t k, j, slot, cell, n_terms = 0, F = self.rows.c.F
        cdef double mean, precision
        m.n_used = 0
        for j in range(F):
            mean = precision = 0
            for k in range(m.K):
                if not self.own[k, j]:
                    mean, precision = m.mean[k * F + j], m.precision[k * F + j]
            if self.any_switch(j):
                m.used[m.n_used] = j
                m.n_used += 1
                for k in range(m.K):
                    if ((m.mean[k * F + j] - mean) ** 2 + m.var[k * F + j]) * precision > FAR:
                        precision = 0
            m.shared_mean[j], m.shared_precision[j] = mean, precision
        for k in range(m.K):
            m.offset[k] = m.half_log_det[k] = 0
            for j in range(F):
                m.half_log_det[k] += m.half_log_var[k * F + j]
            for slot in range(m.n_used):
                j = m.used[slot]
                cell, mean, precision = k * F + j, m.shared_mean[j], m.shared_precision[j]
                if self.own[k, j] or precision == 0:
                    m.terms[n_terms] = em_term(column=j, square=m.precision[cell] - precision,
                                               linear=2 * (precision * mean - m.precision[cell] * m.mean[cell]))
                    m.offset[k] += m.precision[cell] * m.mean[cell] * m.mean[cell] - precision * mean * mean
                    n_terms += 1
            m.first_term[k + 1] = n_terms
