"""Apply the transforms of scaled columns, and score each by how well a normal per group fits under it."""

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset


cdef extern from "transforms.h" nogil:
    enum:
        TR_COUNT
        TR_TILE
    ctypedef struct tr_sums:
        double n[TR_TILE]
        double first[TR_COUNT][TR_TILE]
        double second[TR_COUNT][TR_TILE]
    const double EM_PRIOR_ROWS
    double em_log(double x)
    double em_larger(double a, double b)
    void tr_apply(int simd, int kind, int n, double *z, double low, double origin, double bend, double *jacobian)
    void tr_add(
        int simd, int n, const double *z, double weight, const double *low, const double *origin, double bend,
        tr_sums *sums, double *jacobian,
    )


def apply(
    double[:, :] z, const int64_t[:] choices, const double[:] low, const double[:] origin, double bend,
    double[::1] jacobian, bint simd=True,
):
    """Map each column of z in place, and add each row's log slopes to `jacobian`."""
    cdef Py_ssize_t N = z.shape[0], F = z.shape[1], start = 0, i, j, n
    cdef double cells[TR_TILE]
    if not (choices.shape[0] == low.shape[0] == origin.shape[0] == F and jacobian.shape[0] == N):
        raise ValueError("z needs a choice, a low end and an origin for each column, and a Jacobian for each row")
    for j in range(F):
        if not 0 <= choices[j] < TR_COUNT:
            raise ValueError(f"there is no transform number {choices[j]}")
    with nogil:
        while start < N:
            n = min(N - start, <Py_ssize_t>TR_TILE)
            for j in range(F):
                if choices[j]:
                    for i in range(n):
                        cells[i] = z[start + i, j]
                    tr_apply(simd, choices[j], n, cells, low[j], origin[j], bend, &jacobian[start])
                    for i in range(n):
                        z[start + i, j] = cells[i]
            start += n


cdef inline double scatter_of(const tr_sums *sums, Py_ssize_t kind, Py_ssize_t j) noexcept nogil:
    return em_larger(sums.second[kind][j] - sums.first[kind][j] ** 2 / em_larger(sums.n[j], 1e-12), 0)


cdef double normal_fit(const tr_sums *sums, Py_ssize_t K, Py_ssize_t kind, Py_ssize_t j, double floor) noexcept nogil:
    """The log-likelihood, less its constant, of a normal per group whose variance is shrunk toward the pooled one."""
    cdef Py_ssize_t k
    cdef double pooled = 0, n = 0, total = 0, scatter, var
    for k in range(K):
        pooled += scatter_of(sums + k, kind, j)
        n += sums[k].n[j]
    pooled /= em_larger(n, 1e-12)
    for k in range(K):
        scatter = scatter_of(sums + k, kind, j)
        var = em_larger((scatter + EM_PRIOR_ROWS * pooled) / (sums[k].n[j] + EM_PRIOR_ROWS), floor)
        total += sums[k].n[j] * em_log(var) + scatter / var
    return -0.5 * total


def score(
    const double[:, ::1] z, const int64_t[:] group, const double[:] weight, const double[::1] low,
    const double[::1] origin, double bend, const double[:, :] floor, double[:, ::1] loglik, bint simd=True,
):
    """Fill `loglik` (transforms x F), Jacobian included. Rows of a negative group are left out."""
    cdef Py_ssize_t N = z.shape[0], F = z.shape[1], K = 1, start = 0, i, j, n, kind
    cdef double jacobian[TR_COUNT][TR_TILE]
    if not (group.shape[0] == weight.shape[0] == N and low.shape[0] == origin.shape[0] == F):
        raise ValueError("z needs a group and a weight for each row, and a low end and an origin for each column")
    if not (floor.shape[0] == loglik.shape[0] == TR_COUNT and floor.shape[1] == loglik.shape[1] == F):
        raise ValueError("floor and loglik need a row for each transform and a column for each of z")
    for i in range(N):
        K = max(K, group[i] + 1)
    cdef tr_sums *sums = <tr_sums *>calloc(K, sizeof(tr_sums))
    if sums == NULL:
        raise MemoryError
    with nogil:
        while start < F:
            n = min(F - start, <Py_ssize_t>TR_TILE)
            memset(sums, 0, K * sizeof(tr_sums))
            memset(jacobian, 0, sizeof(jacobian))
            for i in range(N):
                if group[i] >= 0:
                    tr_add(
                        simd, n, &z[i, start], weight[i], &low[start], &origin[start], bend, sums + group[i],
                        &jacobian[0][0],
                    )
            for kind in range(TR_COUNT):
                for j in range(n):
                    loglik[kind, start + j] = jacobian[kind][j] + normal_fit(sums, K, kind, j, floor[kind, start + j])
            start += n
    free(sums)
