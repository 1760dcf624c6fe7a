"""EM for the subspace mixtures: the loop over sweeps and its M-step, without the GIL."""
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, M_PI, fabs, lgamma, log
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ssmbc._ext.checks cimport are_offsets, require, within
from ssmbc._ext.em.em_labels cimport Labeling, emission, fit_rates, has_spare, log_of
from ssmbc._ext.em.em_parents cimport check_parents
from ssmbc._ext.em.em_sweep cimport (EM_LOG_2PI, em_emission, em_extrapolate, em_fuse, em_fused, em_larger, em_log,
                                     em_maximize, em_maximize_plain, em_model, em_move_to, em_outputs, em_parameters,
                                     em_point_size, em_prepare, em_prepare_fused, em_rows, em_scratch_size, em_step,
                                     em_step_size, em_sums, em_sums_at, em_sums_size, em_sweep, em_sweep_plain, em_term,
                                     fill_choice, log_choose)


cdef enum:
    CHUNK_ROWS = 512    # a chunk has at least this many rows
    MOST_CHUNKS = 64
    CELLS_PER_SUM = 16  # and at least this many values and posteriors for each sum in its buffer
    MOST_BLOCKS = 32
    LONGEST_JUMP = 4096
    FIRST_STEP = 10     # a round is taken to gain up to so many times what its first step does
    STRETCH = 4         # the limit on an extrapolation grows so much when one reaches it, and shrinks when one fails


cdef class Rows:
    """The arrays that a sweep reads, held so that many engines can share them. em_types.h describes each."""

    cdef em_rows c
    cdef em_fused fused  # only if they are for a plain fit
    cdef object arrays

    def __cinit__(self, const double[:, ::1] x, const uint8_t[::1] gaps, const double[::1] floor,
                  const int64_t[::1] order, const int64_t[::1] first_parent, const int64_t[::1] parent,
                  const double[::1] slope, const int32_t[:, ::1] levels, const int64_t[::1] first_level,
                  const int64_t[::1] label, const double[:, ::1] soft, const double[::1] weight,
                  bint plain=False, const double[::1] spread=None):
        cdef int64_t i, d, N = x.shape[0], F = x.shape[1], D = levels.shape[1], C = soft.shape[1]
        cdef bint gappy = False, stray = False
        cdef double total_weight = 0
        require(gaps.shape[0] == levels.shape[0] == label.shape[0] == weight.shape[0] == N, "the same rows throughout")
        require(spread is None or (spread.shape[0] == N and not plain), "a spread for each row, and no plain fit")
        require(floor.shape[0] == F, "a floor for each numeric column")
        require(first_level.shape[0] == D + 1 and are_offsets(first_level, D, first_level[D]), "offsets of the levels")
        require(within(label, -1, C + soft.shape[0]), "labels that are -1, a class, or C plus a row of soft")
        check_parents(F, order, first_parent, parent, slope)
        for i in range(N):
            total_weight += weight[i]
            gappy |= gaps[i] != 0
            for d in range(D):
                stray |= (levels[i, d] != -1) & ((levels[i, d] < first_level[d]) | (levels[i, d] >= first_level[d + 1]))
        require(not stray, "levels that belong to their column")
        self.arrays = (x, gaps, floor, order, first_parent, parent, slope, levels, first_level, label, soft, weight,
                       spread)
        self.c = em_rows(
            N=N, F=F, D=D, L=first_level[D], C=C, gappy=gappy, total_weight=total_weight,
            x=&x[0, 0], levels=&levels[0, 0], weight=&weight[0], label=&label[0], soft=&soft[0, 0], gaps=&gaps[0],
            order=&order[0], first_parent=&first_parent[0], parent=&parent[0], slope=&slope[0],
            first_level=&first_level[0], floor=&floor[0], spread=NULL,
        )
        if spread is not None:
            self.c.spread = &spread[0]
        if plain and not em_fuse(&self.c, &self.fused):
            raise MemoryError()

    def __dealloc__(self):
        free(self.fused.links)


cdef class Engine:
    """One run of EM. It updates the arrays of ``mixture`` and ``outputs`` in place.

    An iteration is ``maximize``, ``sweep`` over every chunk (from any threads), then ``collect``; ``run`` repeats
    them. To start from posteriors, sweep and collect first. To start from parameters, ``prepare`` comes before that.

    On ``plain`` rows it starts from parameters, leaves ``outputs`` alone, and scores by the log-likelihood. After a
    first step, its iterations come in rounds of three: a step, an extrapolation, and a step from there. If the
    extrapolation lowers the likelihood, the last is a step from where it set out.
    """

    cdef Rows rows
    cdef const em_rows *swept  # the rows as a sweep reads them
    cdef em_model model
    cdef em_outputs out
    cdef em_sums sums
    cdef em_step step
    cdef Labeling labeling
    cdef double[::1] weight
    cdef object arrays
    cdef void *blocks[MOST_BLOCKS]
    cdef double *buffers
    cdef double *path  # the three points of a round
    cdef int64_t n_blocks, chunk_rows, buffer_size, fewest_new, stalls
    cdef bint simd, fitted
    cdef double tol, least_mass, best_score, before_jump, longest_jump
    cdef readonly int64_t n_chunks, n_iter, df, dying
    cdef readonly double loglik, score
    cdef readonly bint converged

    def __cinit__(self, Rows rows not None, mixture, outputs, rules, bint simd):
        cdef double[:, ::1] resp = outputs.resp
        cdef double[::1] density = outputs.density, distance = outputs.distance, precision = outputs.precision
        cdef double[::1] weight = mixture.weight, rate = mixture.rate
        cdef double[:, :, ::1] mean = mixture.mean, var = mixture.var
        cdef double[:, ::1] rho = mixture.rho, log_level = mixture.log_level
        cdef uint8_t[:, ::1] own = mixture.own
        cdef int64_t[::1] owner = mixture.owner
        cdef int64_t K = owner.shape[0], N = rows.c.N, F = rows.c.F, D = rows.c.D, C = rows.c.C
        cdef bint thesis = mean.shape[0] == 2
        cdef em_model *m = &self.model
        require(K > 0 and rate.shape[0] == C, "a component, and C rates")
        require(not rules.model_labels or within(owner, INT64_MIN, C), "owners below C")
        require(resp.shape[0] == density.shape[0] == distance.shape[0] == precision.shape[0] == N, "outputs of N rows")
        require(resp.shape[1] == weight.shape[0] == log_level.shape[0] == own.shape[0] == K, "K components throughout")
        require(mean.shape[0] == var.shape[0] == 1 + thesis and mean.shape[1] == var.shape[1] == K
                and mean.shape[2] == var.shape[2] == F, "one or two K x F blocks of means and of variances")
        require(log_level.shape[1] == rows.c.L and own.shape[1] == F + D, "each level's share and each column's switch")
        require(not thesis or (rho.shape[0] == K and rho.shape[1] == F and not D and not rows.c.gappy),
                "K x F values of rho, and complete numeric columns, for the thesis's model")
        m.plain = rows.fused.links != NULL
        self.swept = &rows.fused.rows if m.plain else &rows.c
        require(not m.plain or not (thesis or rules.model_labels or rows.c.first_parent[F] or mixture.nu < INFINITY),
                "independent normal columns, and labels that are not modeled, for a plain fit")
        self.rows, self.simd, self.weight = rows, simd, weight
        self.arrays = resp, density, distance, precision, rate, owner, mean, var, rho, log_level, own
        m.K, m.thesis, m.nu = K, thesis, 0 if mixture.nu == INFINITY else mixture.nu
        m.mean, m.var, m.rho, m.log_level = &mean[0, 0, 0], &var[0, 0, 0], &rho[0, 0], &log_level[0, 0]
        m.own, m.owner = &own[0, 0], &owner[0]
        self.tol, self.least_mass, self.fewest_new = rules.tol, rules.least_mass, rules.fewest_new
        self.out = em_outputs(resp=&resp[0, 0], density=&density[0], distance=&distance[0], precision=&precision[0])
        self.labeling = Labeling(K=K, C=C, modeled=rules.model_labels, owner=&owner[0], rate=&rate[0],
                                 error=mixture.error, least_error=rules.least_error, most_error=rules.most_error,
                                 labels=self.doubles(C), unlabeled=self.doubles(C))
        self.buffer_size = em_sums_size(self.swept, m) + 8  # the gap keeps threads off each other's cache lines
        self.chunk_rows = max(N // MOST_CHUNKS, CELLS_PER_SUM * self.buffer_size // (F + self.swept.D + K))
        self.chunk_rows = max(<int64_t> CHUNK_ROWS, 32 * (self.chunk_rows // 32 + 1))
        self.n_chunks = max(1, (N + self.chunk_rows - 1) // self.chunk_rows)
        self.buffers = self.doubles(self.n_chunks * self.buffer_size)
        self.sums = em_sums_at(self.buffers, self.swept, m)
        if m.plain:
            own[:, :] = 1
            m.fused_table = self.doubles((K + 3) // 4 * 4 * (1 + self.swept.L))
            m.counts = self.doubles((K + 3) // 4 * 4 * (1 + rows.c.L))
            self.path, self.longest_jump = self.doubles(3 * em_point_size(&rows.c, K)), STRETCH
        else:
            self.step.choice, self.step.scratch = self.doubles(K + 1), self.doubles(em_step_size(&rows.c, K))
            fill_choice(K, self.step.choice)
        self.score = self.best_score = -INFINITY
        self.dying = -1
        self.build_model()

    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.n_blocks):
            PyMem_Free(self.blocks[i])

    cdef double *doubles(self, int64_t count) except NULL:
        """Zeroed memory that lives as long as the engine."""
        cdef void *block = PyMem_Calloc(count + 1, sizeof(double))
        if block == NULL:
            raise MemoryError()
        self.blocks[self.n_blocks] = block
        self.n_blocks += 1
        return <double *> block

    cdef build_model(self):
        cdef em_model *m = &self.model
        cdef int64_t k, c, K = m.K, F = self.rows.c.F, cells = (1 + m.thesis) * K * F
        cdef double nu = m.nu
        m.emit, m.log_emit = <em_emission *> self.doubles(3 * K), <em_emission *> self.doubles(3 * K)
        m.log_weight, m.offset, m.half_log_det = self.doubles(K), self.doubles(K), self.doubles(K)
        m.half_log_var, m.precision = self.doubles(cells), self.doubles(cells)
        m.log_norm, m.shared_mean, m.shared_precision = self.doubles(F + 1), self.doubles(F), self.doubles(F)
        m.shared_scale, m.shared_shift, m.shared_half_log_var = self.doubles(F), self.doubles(F), self.doubles(F)
        m.level_table = self.doubles((K + 3) // 4 * 4 * (1 + self.rows.c.L))
        m.first_term = <int64_t *> self.doubles(K + 1)
        m.on, m.terms = <int64_t *> self.doubles(F + self.rows.c.D), <em_term *> self.doubles(5 * K * F)
        for k in range(K):
            m.emit[k] = em_emission(none=1, own=1, stray=1)
        for c in range(1, F + 1):
            if nu == 0:
                m.log_norm[c] = -0.5 * c * EM_LOG_2PI
            elif c == 1:
                m.log_norm[c] = lgamma(0.5 * (nu + 1)) - lgamma(0.5 * nu) - 0.5 * log(nu * M_PI)
            else:
                m.log_norm[c] = m.log_norm[c - 2] + em_log(0.5 * (nu + c - 2) / (nu * M_PI))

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

    def tighten(self, double tol):
        """Let the run go on under another tolerance."""
        self.tol, self.converged = tol, False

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
        require(0 <= first_chunk and last_chunk <= self.n_chunks, "chunks from 0 to n_chunks")
        with nogil:
            failed = self.c_sweep(first_chunk, last_chunk)
        if failed:
            raise MemoryError()

    def collect(self):
        """Add up the chunks in order, and score the fit."""
        with nogil:
            self.c_collect()

    cdef bint c_sweep(self, int64_t first_chunk, int64_t last_chunk) noexcept nogil:
        cdef double *scratch = <double *> malloc(em_scratch_size(&self.rows.c, self.model.K) * sizeof(double))
        cdef int64_t chunk, start, stop
        cdef double *buffer
        if scratch == NULL:
            return True
        for chunk in range(first_chunk, last_chunk):
            start, stop = chunk * self.chunk_rows, min((chunk + 1) * self.chunk_rows, self.rows.c.N)
            buffer = self.buffers + chunk * self.buffer_size
            if self.model.plain:
                em_sweep_plain(self.simd, self.swept, &self.model, start, stop, buffer, scratch)
            else:
                em_sweep(self.simd, &self.rows.c, &self.model, &self.out, start, stop, self.fitted, buffer, scratch)
        free(scratch)
        return False

    cdef void c_collect(self) noexcept nogil:
        cdef int64_t chunk, i, k, place, size = self.buffer_size
        cdef double *buffers = self.buffers
        cdef double previous = self.score, step = self.tol * self.rows.c.total_weight
        for chunk in range(1, self.n_chunks):
            for i in range(size):
                buffers[i] += buffers[chunk * size + i]
        if not self.fitted:
            return
        self.loglik = self.sums.loglik[0]
        if self.model.plain:
            # The score is that at the last round's end. A first step that gains very little ends the run too.
            place = self.n_iter % 3
            self.converged = place != 0 and fabs(self.loglik - previous) < (step if place == 1 else step / FIRST_STEP)
            self.score = self.loglik if place == 1 else previous
            return
        self.score = self.loglik - self.penalty()
        # The prior follows the fit, so the score can wobble: three sweeps without a new best also end the run.
        self.stalls = 0 if self.score > self.best_score + step else self.stalls + 1
        self.best_score = em_larger(self.best_score, self.score)
        self.converged = self.tol > 0 and (fabs(self.score - previous) < step or self.stalls >= 3)
        for k in range(self.model.K):
            if self.sums.mass[k] < self.least_mass and self.model.K > 1:
                if has_spare(&self.labeling, k, self.fewest_new):
                    self.dying = k

    cdef double penalty(self) noexcept nogil:
        """Half of what the BIC adds to -2 log L. Sets `df`."""
        cdef int64_t j, on, K = self.model.K, F = self.rows.c.F, columns = F + self.rows.c.D
        cdef double code = 0
        self.df = K - 1 + (self.labeling.C + (self.labeling.C > 0) if self.labeling.modeled else 0)
        if self.model.thesis:
            self.df += 5 * K * F
        else:
            for j in range(columns):
                on = self.model.on[j]
                self.df += em_parameters(&self.rows.c, j) * (on + (on < K))
                code += self.step.choice[on]
            code += log_choose(columns, self.model.n_switched)
        return 0.5 * self.df * log(self.rows.c.total_weight) + code

    cdef void c_maximize(self) noexcept nogil:
        cdef int64_t k
        cdef double mass = 0
        if self.model.plain:
            self.maximize_plain()
            return
        for k in range(self.model.K):
            mass += self.sums.mass[k] + 1e-9
        for k in range(self.model.K):
            self.weight[k] = (self.sums.mass[k] + 1e-9) / mass
        if self.labeling.modeled and self.fitted:
            fit_rates(&self.labeling, self.sums.votes)
        self.step.fitted, self.step.thorough = self.fitted, self.n_iter % 4 == 0
        em_maximize(self.simd, &self.rows.c, &self.model, &self.sums, &self.step)
        self.n_iter += 1
        self.c_prepare()

    cdef void maximize_plain(self) noexcept nogil:
        cdef int64_t size = em_point_size(&self.rows.c, self.model.K), place = self.n_iter % 3
        cdef double *point = self.path + place * size
        if place == 0 and self.n_iter and not self.loglik >= self.before_jump:
            memcpy(point, self.path + 2 * size, size * sizeof(double))
            self.longest_jump = em_larger(self.longest_jump / STRETCH, STRETCH)
        else:
            em_maximize_plain(self.simd, &self.rows.c, &self.rows.fused, &self.model, &self.sums, point)
        if place == 2:
            point, self.before_jump = self.path, self.loglik
            if em_extrapolate(size, self.path, self.longest_jump) == self.longest_jump < LONGEST_JUMP:
                self.longest_jump *= STRETCH
        em_move_to(self.simd, &self.rows.c, &self.model, point, &self.weight[0])
        self.n_iter += 1
        self.c_prepare()

    cdef void c_prepare(self) noexcept nogil:
        """Derive from the parameters the tables that a sweep reads."""
        cdef em_model *m = &self.model
        cdef int64_t k
        self.fitted = True
        for k in range(m.K):
            m.log_weight[k], m.emit[k] = log(self.weight[k]), emission(&self.labeling, m.owner[k])
            m.log_emit[k] = log_of(m.emit[k])
        em_prepare(self.simd, &self.rows.c, m)
        if m.plain:
            em_prepare_fused(self.simd, &self.rows.c, &self.rows.fused, m)
