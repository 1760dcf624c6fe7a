"""Cross-validated predictions of ridge logistic regression on a subset of the features.

The solver is L-BFGS with the Cholesky factor of a recent Hessian as its first guess at the curvature, or with the
Hessian's diagonal where the whole is too costly. Folds share most of their rows, so each starts from the coefficients
and the curvature that the one before ended with.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from ssmbc._ext.checks cimport are_offsets, require, within


cdef extern from "logistic.h" nogil:
    enum: LOGISTIC_LANES
    double dot "logistic_dot"(const double *a, const double *b, int64_t n)
    void project(bint simd, const double *X, const int64_t *columns, int64_t d, int64_t n, const double *values,
                 double *out)
    void combine(bint simd, const double *X, const int64_t *columns, int64_t d, int64_t n, const double *coefficients,
                 double *out)
    void move_scores(bint simd, int64_t m, int64_t n, double step, const double *direction, const double *targets,
                     const double *weights, double *scores, double *probabilities, double *residuals, double *scratch)
    void fill_hessian(bint simd, const double *X, const int64_t *columns, int64_t d, int64_t m, int64_t n,
                      const double *weights, const double *probabilities, double *hessian, double *scratch)
    void factorize(bint simd, double *matrix, int64_t size)
    void solve(bint simd, const double *factor, int64_t size, double *vector)

ROW_MULTIPLE = LOGISTIC_LANES

cdef enum:
    MEMORY = 16
    MAX_STEPS = 300
    MAX_BACKTRACKS = 40
    MAX_FACTORED = 500  # past this many coefficients, a Hessian costs more than the steps that it saves
    MIN_DIAGONAL = 150  # the same for a wide table, whose Hessian goes stale as the classes come apart
    MAX_HESSIAN_WORK = 2_000_000_000  # past this many products, a Hessian keeps Ctrl-C waiting
    LONG_STEP = 1_000_000  # products, beside which a look for Ctrl-C is free

# A fit ends when a Newton step would lower the objective by less than this.
cdef double TOLERANCE = 1e-8
# Or by less than NEAR, when it would take MARGIN such steps, each as long as in the row that moves most, to change the
# class of any test row. With a greater NEAR or a smaller MARGIN, a class may differ from the one at the optimum.
cdef double NEAR = 1e-3, MARGIN = 4


cdef struct Fit:
    bint simd
    bint is_diagonal  # whether factor is only the Hessian's diagonal
    int64_t n, d, m, size  # rows, columns, lines of scores, and m * d coefficients
    int64_t n_pairs  # changes of coefficients and gradient since the Hessian was computed; the last MEMORY are kept
    const double *X
    const int64_t *columns
    const int64_t *test_rows
    int64_t n_tested
    const double *targets
    const double *weights
    double *scores
    double *score_direction
    double *probabilities
    double *residuals
    double *scratch
    double *penalties
    double *coefficients
    double *gradient
    double *direction
    double *moves
    double *gradient_changes
    double *factor


cdef double *take(double **free_space, int64_t count) noexcept nogil:
    free_space[0] += count
    return free_space[0] - count


cdef void *allocate(Fit *fit) noexcept nogil:
    """Give the fit zeroed buffers, those over rows aligned to cache lines. Returns what to free, or NULL."""
    cdef int64_t cells = fit.m * fit.n, lines = 1 if fit.is_diagonal else fit.size
    cdef void *block = calloc(8 + 4 * cells + 2 * fit.n + (4 + 2 * MEMORY + lines) * fit.size, sizeof(double))
    if block == NULL:
        return NULL
    cdef double *space = <double *> ((<size_t> block + 63) // 64 * 64)
    fit.scores = take(&space, cells)
    fit.score_direction = take(&space, cells)
    fit.probabilities = take(&space, cells)
    fit.residuals = take(&space, cells)
    fit.scratch = take(&space, 2 * fit.n)
    fit.penalties = take(&space, fit.size)
    fit.coefficients = take(&space, fit.size)
    fit.gradient = take(&space, fit.size)
    fit.direction = take(&space, fit.size)
    fit.moves = take(&space, MEMORY * fit.size)
    fit.gradient_changes = take(&space, MEMORY * fit.size)
    fit.factor = space
    return block


cdef void add_scaled(double *total, double scale, const double *values, int64_t count) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        total[i] += scale * values[i]


cdef void move(Fit *fit, double step) noexcept nogil:
    """Go ``step`` along the direction, and compute the gradient there."""
    cdef int64_t i
    add_scaled(fit.coefficients, step, fit.direction, fit.size)
    move_scores(fit.simd, fit.m, fit.n, step, fit.score_direction, fit.targets, fit.weights, fit.scores,
                fit.probabilities, fit.residuals, fit.scratch)
    for i in range(fit.m):
        project(fit.simd, fit.X, fit.columns, fit.d, fit.n, fit.residuals + i * fit.n, fit.gradient + i * fit.d)
    for i in range(fit.size):
        fit.gradient[i] += fit.penalties[i] * fit.coefficients[i]


cdef void fill_diagonal(Fit *fit) noexcept nogil:
    cdef int64_t i, row
    cdef const double *x
    cdef const double *p
    for i in range(fit.size):
        x, p = fit.X + fit.columns[i % fit.d] * fit.n, fit.probabilities + i // fit.d * fit.n
        for row in range(fit.n):
            fit.scratch[row] = x[row] * x[row] * p[row] * (1 - p[row])
        fit.factor[i] = dot(fit.scratch, fit.weights, fit.n) + fit.penalties[i] + TOLERANCE


cdef void divide_by_diagonal(Fit *fit) noexcept nogil:
    """Scale the direction by the diagonal, sized to fit the last step (Nocedal and Wright 2006, equation 7.20)."""
    cdef int64_t i, last = (fit.n_pairs + MEMORY - 1) % MEMORY * fit.size
    cdef double scale = 1, length = 0
    if fit.n_pairs:
        for i in range(fit.size):
            length += fit.gradient_changes[last + i] * fit.gradient_changes[last + i] / fit.factor[i]
        scale = dot(fit.moves + last, fit.gradient_changes + last, fit.size) / length
    for i in range(fit.size):
        fit.direction[i] *= scale / fit.factor[i]


cdef void refresh_curvature(Fit *fit) noexcept nogil:
    cdef int64_t i
    fit.n_pairs = 0
    if fit.is_diagonal:
        fill_diagonal(fit)
        return
    fill_hessian(fit.simd, fit.X, fit.columns, fit.d, fit.m, fit.n, fit.weights, fit.probabilities, fit.factor,
                 fit.scratch)
    for i in range(fit.size):
        fit.factor[i * fit.size + i] += fit.penalties[i]
    if fit.m > 1:
        fit.factor[fit.size * fit.size - 1] *= 2  # Shifting all intercepts changes nothing: pin the last.
    factorize(fit.simd, fit.factor, fit.size)


cdef double choose_direction(Fit *fit) noexcept nogil:
    """Set the quasi-Newton direction by the two-loop recursion, and return the objective's slope along it."""
    cdef double shares[MEMORY]
    cdef int64_t i, slot, size = fit.size, oldest = max(fit.n_pairs - MEMORY, 0)
    cdef double *change
    cdef double *moved
    for i in range(size):
        fit.direction[i] = -fit.gradient[i]
    for i in range(fit.n_pairs - 1, oldest - 1, -1):
        slot = i % MEMORY
        moved, change = fit.moves + slot * size, fit.gradient_changes + slot * size
        shares[slot] = dot(moved, fit.direction, size) / dot(moved, change, size)
        add_scaled(fit.direction, -shares[slot], change, size)
    if fit.is_diagonal:
        divide_by_diagonal(fit)
    else:
        solve(fit.simd, fit.factor, size, fit.direction)
    for i in range(oldest, fit.n_pairs):
        slot = i % MEMORY
        moved, change = fit.moves + slot * size, fit.gradient_changes + slot * size
        add_scaled(fit.direction, shares[slot] - dot(change, fit.direction, size) / dot(moved, change, size), moved,
                   size)
    return dot(fit.gradient, fit.direction, size)


cdef bint take_step(Fit *fit, double slope) noexcept nogil:
    """Move along the direction, backing up while that overshoots, and remember how the gradient changed."""
    cdef int64_t i, cells = fit.m * fit.n
    cdef double step, shorter, end_slope
    cdef double *moved = fit.moves + fit.n_pairs % MEMORY * fit.size
    cdef double *change = fit.gradient_changes + fit.n_pairs % MEMORY * fit.size
    for i in range(fit.size):
        change[i] = -fit.gradient[i]
    # Where the curvature vanishes, a full step is absurdly long. Allow the scores to double, or to grow by about 10.
    step = min(1, sqrt((100 * cells + dot(fit.scores, fit.scores, cells))
                       / dot(fit.score_direction, fit.score_direction, cells)))
    move(fit, step)
    for _ in range(MAX_BACKTRACKS):
        end_slope = dot(fit.gradient, fit.direction, fit.size)
        if end_slope <= -0.5 * slope:
            break
        shorter = step * max(slope / (slope - end_slope), 0.1)
        move(fit, shorter - step)
        step = shorter
    for i in range(fit.size):
        moved[i] = step * fit.direction[i]
        change[i] += fit.gradient[i]
    fit.n_pairs += 1
    return slope < end_slope <= -0.5 * slope


cdef bint is_within(Fit *fit, double slope, double tolerance) noexcept nogil:
    """Whether the gain left is within the tolerance, which shrinks with the loss when classes are separable."""
    cdef int64_t i
    cdef double misfit = 0
    if not fabs(slope) <= tolerance:
        return False
    for i in range(fit.m * fit.n):
        misfit += fabs(fit.residuals[i])
        if fabs(slope) <= tolerance * misfit:
            return True
    return False


cdef int64_t best_class(Fit *fit, int64_t row) noexcept nogil:
    cdef int64_t line, best = 0
    if fit.m == 1:
        return fit.scores[row] > 0
    for line in range(1, fit.m):
        if fit.scores[line * fit.n + row] > fit.scores[best * fit.n + row]:
            best = line
    return best


cdef bint are_classes_settled(Fit *fit) noexcept nogil:
    """Whether each test row's best score leads by far more than the next step moves any score."""
    cdef int64_t i, line, row, best
    cdef double lead = INFINITY
    cdef bint is_near = False
    for i in range(fit.n_tested):
        row = fit.test_rows[i]
        best = best_class(fit, row)
        if fit.m == 1:
            lead = min(lead, fabs(fit.scores[row]))
        for line in range(fit.m if fit.m > 1 else 0):
            if line != best:
                lead = min(lead, fit.scores[best * fit.n + row] - fit.scores[line * fit.n + row])
    for i in range(fit.m * fit.n):
        is_near |= MARGIN * fabs(fit.score_direction[i]) >= lead
    return not is_near


cdef bint shrink_start(Fit *fit) noexcept nogil:
    """Halve the coefficients while that gains much, as when rows new to this fold refute a separating plane."""
    cdef int64_t i, halvings = 0
    cdef double limit = 2 * sqrt(fit.m * fit.n)
    while halvings < MAX_BACKTRACKS and dot(fit.gradient, fit.coefficients, fit.size) > limit:
        for i in range(fit.size):
            fit.coefficients[i] *= 0.5
        for i in range(fit.m * fit.n):
            fit.scores[i] *= 0.5
        move(fit, 0)
        halvings += 1
    return halvings > 0


cdef int minimize(Fit *fit, bint is_first) except -1 nogil:
    """Fit the current fold, and return whether that converged."""
    cdef double slope, last_slope = 0
    cdef int64_t i, step, refreshed_at = 0, steps_per_hessian = 2 + fit.size // 6
    move(fit, 0)
    cdef bint is_stale = is_first or shrink_start(fit)
    for step in range(MAX_STEPS):
        if fit.n * fit.size > LONG_STEP:
            with gil:
                PyErr_CheckSignals()
        if not is_stale:
            slope = choose_direction(fit)
            is_stale = step - refreshed_at >= steps_per_hessian and slope < 0.1 * last_slope
        if is_stale:
            refresh_curvature(fit)
            refreshed_at = step
            slope = choose_direction(fit)
        if is_within(fit, slope, TOLERANCE):
            return True
        for i in range(fit.m):
            combine(fit.simd, fit.X, fit.columns, fit.d, fit.n, fit.direction + i * fit.d,
                    fit.score_direction + i * fit.n)
        if step and not fit.is_diagonal and is_within(fit, slope, NEAR) and are_classes_settled(fit):
            return True
        is_stale = not take_step(fit, slope)
        last_slope = slope
    return False


def predict_logistic(const double[:, ::1] X, const int64_t[::1] columns, const double[:, ::1] targets,
                     const double[:, ::1] weights, const double[:, ::1] penalties, const int64_t[::1] test_rows,
                     const int64_t[::1] bounds, int64_t[::1] predicted, bint simd):
    """Write the class of each test row to ``predicted``, and return whether every fold converged.

    ``X`` is features × rows, with the rows padded to ``ROW_MULTIPLE``; the last of ``columns`` is a feature of ones.
    ``targets`` has one 0/1 line per class, or only the second class's if there are two. ``weights`` is folds × rows,
    zero outside a fold's training rows, and ``penalties`` is folds × features. Fold f tests
    ``test_rows[bounds[f]:bounds[f + 1]]``.
    """
    cdef Fit fit
    cdef int64_t fold, i
    cdef bint converged = True
    require(0 < X.shape[1] == targets.shape[1] == weights.shape[1] and X.shape[1] % LOGISTIC_LANES == 0,
            "the same padded rows throughout")
    require(penalties.shape[0] == weights.shape[0] and penalties.shape[1] == X.shape[0], "folds x features penalties")
    require(predicted.shape[0] == test_rows.shape[0] and targets.shape[0] > 0, "targets, and room for each test row")
    require(columns.shape[0] > 0 and within(columns, 0, X.shape[0]), "columns that are features of X")
    require(within(test_rows, 0, X.shape[1]), "test_rows that are rows of X")
    require(are_offsets(bounds, weights.shape[0], test_rows.shape[0]), "bounds of each fold's test rows")
    fit.simd, fit.X, fit.columns, fit.targets = simd, &X[0, 0], &columns[0], &targets[0, 0]
    fit.n, fit.d, fit.m = X.shape[1], columns.shape[0], targets.shape[0]
    fit.size = fit.m * fit.d
    fit.is_diagonal = (fit.size > MAX_FACTORED or fit.n * fit.size * fit.size > MAX_HESSIAN_WORK
                       or (fit.size > MIN_DIAGONAL and 2 * fit.d > fit.n))
    cdef void *block = allocate(&fit)
    if block == NULL:
        raise MemoryError
    try:
        with nogil:
            for fold in range(weights.shape[0]):
                fit.weights = &weights[fold, 0]
                fit.test_rows, fit.n_tested = &test_rows[bounds[fold]], bounds[fold + 1] - bounds[fold]
                for i in range(fit.size):
                    fit.penalties[i] = penalties[fold, columns[i % fit.d]]
                converged = minimize(&fit, fold == 0)
                if not converged:
                    break
                for i in range(bounds[fold], bounds[fold + 1]):
                    predicted[i] = best_class(&fit, test_rows[i])
    finally:
        free(block)
    return converged
