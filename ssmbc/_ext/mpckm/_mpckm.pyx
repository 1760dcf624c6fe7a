# cython: initializedcheck=False
"""The sweeps of MPCKM (Bilenko, Basu and Mooney 2004) and CLWC (Cheng, Hua and Vu 2008).

A metric or a scatter matrix is one row of an array: its F diagonal entries, or all F * F.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ssmbc._ext.checks cimport are_offsets, require, within

import numpy as np


cdef extern from "mpckm.h" nogil:
    int MPCKM_TILE
    double dot "mpckm_dot"(const double *a, const double *b, ptrdiff_t n)
    void mpckm_nearest(int simd, const double *X, ptrdiff_t n_rows, ptrdiff_t n_features, const double *centers,
                       ptrdiff_t n_clusters, const double *weights, const double *factors, ptrdiff_t n_factors,
                       const double *offsets, double *scratch, int64_t *labels, double *costs)
    void mpckm_moments(int simd, const double *X, ptrdiff_t n_rows, ptrdiff_t n_features, const int64_t *labels,
                       const double *centers, int full, double *counts, double *sums, double *scatter)

# Multiply-adds between two looks for Ctrl-C.
cdef Py_ssize_t WORK_BETWEEN_SIGNALS = 50_000_000


cdef inline bint has_shape(const double[:, ::1] table, Py_ssize_t height, Py_ssize_t width) noexcept:
    return table.shape[0] == height and table.shape[1] == width


cdef inline bint is_graph(const int64_t[::1] starts, const int64_t[::1] ends, Py_ssize_t n_nodes) noexcept:
    return are_offsets(starts, n_nodes, ends.shape[0]) and within(ends, 0, n_nodes)


def nearest_centers(const double[:, ::1] X, const double[:, ::1] centers, const double[:, ::1] weights,
                    const double[:, :, ::1] factors, const double[::1] offsets, int64_t[::1] labels,
                    double[::1] costs, bint simd):
    """Fill ``labels`` and ``costs`` with each row's least ``offsets[h] + sum(weights[h] * (U @ x - centers[h])**2)``.

    U is an upper triangular matrix of ``factors``, which holds one for each cluster, one for all, or none (U = I).
    """
    cdef Py_ssize_t K = centers.shape[0], F = X.shape[1]
    require(K > 0 and has_shape(centers, K, F) and has_shape(weights, K, F) and offsets.shape[0] == K,
            "a center, weights and an offset for each cluster")
    require(factors.shape[0] == 0 or (factors.shape[0] in (1, K) and factors.shape[1] == factors.shape[2] == F),
            "no factor, one, or one for each cluster")
    require(labels.shape[0] == costs.shape[0] == X.shape[0], "a label and a cost for each row")
    cdef double[::1] scratch = np.zeros(2 * MPCKM_TILE * X.shape[1])
    with nogil:
        mpckm_nearest(simd, &X[0, 0], X.shape[0], X.shape[1], &centers[0, 0], centers.shape[0], &weights[0, 0],
                      &factors[0, 0, 0], factors.shape[0], &offsets[0], &scratch[0], &labels[0], &costs[0])


def add_moments(const double[:, ::1] X, const int64_t[::1] labels, const double[:, ::1] centers, double[::1] counts,
                double[:, ::1] sums, double[:, ::1] scatter, bint simd):
    """Add to each cluster's count, sum and scatter the offsets of its rows from its center."""
    cdef Py_ssize_t K = centers.shape[0], F = X.shape[1]
    require(labels.shape[0] == X.shape[0] and within(labels, 0, K), "a cluster for each row")
    require(has_shape(centers, K, F) and has_shape(sums, K, F) and counts.shape[0] == K
            and (has_shape(scatter, K, F) or has_shape(scatter, K, F * F)), "a center and sums for each cluster")
    with nogil:
        mpckm_moments(simd, &X[0, 0], X.shape[0], X.shape[1], &labels[0], &centers[0, 0],
                      scatter.shape[1] > X.shape[1], &counts[0], &sums[0, 0], &scatter[0, 0])


cdef inline void add_scaled(double *total, double factor, const double *values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        total[j] += factor * values[j]


cdef inline void clear(double[:, ::1] table) noexcept nogil:
    memset(&table[0, 0], 0, table.shape[0] * table.shape[1] * sizeof(double))


@cython.final
cdef class LinkedRows:
    """MPCKM's constrained rows, in groups, with the sums that stand in for a list of pairs.

    Group g is rows ``starts[g]`` to ``starts[g + 1]`` of X. All its rows are must-linked to each other and to those of
    its neighbors in ``must``, and cannot-linked to those of its neighbors in ``cannot`` (symmetric CSR graphs).

    A *cell* sums a set of rows in one cluster: F entries for their sum, then their number, then their squared norms
    under that cluster's metric. That is enough for their summed squared distance to any row. Only a group's occupied
    cells are stored, so memory never exceeds that of the rows.
    """

    cdef const double[:, ::1] X
    cdef const int64_t[::1] starts, must_starts, must_groups, cannot_starts, cannot_groups
    cdef Py_ssize_t n_features, n_clusters, n_groups, work
    cdef bint full
    # The occupied cells of every group, and the squared norms of its rows under each metric.
    cdef int64_t[::1] cell_starts, cell_ends, cell_clusters
    cdef double[:, ::1] cells, group_norms
    # For the group being visited, a cell per cluster: of its own rows, of its must-linked partners (its own rows among
    # them), and of its cannot-linked partners. Then all the must-linked partners, with their norms under each metric.
    cdef double[:, ::1] own, friends, foes
    cdef double[::1] all_friends, friend_norms
    # For the row being visited: its product with each metric, and its squared norm under each.
    cdef double[:, ::1] products
    cdef double[::1] norms

    def __cinit__(self, X, starts, must, cannot, n_clusters, n_metrics, full):
        self.X, self.starts, self.full = X, starts, full
        self.must_starts, self.must_groups = must.indptr.astype(np.int64), must.indices.astype(np.int64)
        self.cannot_starts, self.cannot_groups = cannot.indptr.astype(np.int64), cannot.indices.astype(np.int64)
        self.n_features, self.n_clusters, self.n_groups = X.shape[1], n_clusters, len(starts) - 1
        require(are_offsets(self.starts, self.n_groups, self.X.shape[0]), "groups that cover the rows")
        require(is_graph(self.must_starts, self.must_groups, self.n_groups)
                and is_graph(self.cannot_starts, self.cannot_groups, self.n_groups), "links between the groups")
        require(n_clusters > 0 and n_metrics in (1, n_clusters), "one metric, or one for each cluster")
        room = np.minimum(np.diff(starts), n_clusters)
        self.cell_starts, self.cell_ends = np.cumsum(room) - room, np.zeros_like(room)
        self.cell_clusters = np.zeros(room.sum(), dtype=np.int64)
        self.cells = np.zeros((room.sum(), self.n_features + 2))
        self.group_norms = np.zeros((self.n_groups, n_metrics))
        self.own, self.friends, self.foes = np.zeros((3, n_clusters, self.n_features + 2))
        self.all_friends = np.zeros(self.n_features + 2)
        self.friend_norms, self.norms = np.zeros((2, n_metrics))
        self.products = np.zeros((n_metrics, self.n_features))

    def assign(self, const double[:, ::1] centers, const double[:, ::1] metrics, const double[::1] offsets,
               const double[::1] ceilings, double must_weight, double cannot_weight, int64_t[::1] labels):
        """Move each row in turn to the cluster that minimizes its terms of the objective, updating ``labels``.

        ``offsets[h]`` is the squared norm of center h less the log determinant of its metric, and ``ceilings[h]`` is
        no less than the squared distance between any two rows under that metric.
        """
        cdef Py_ssize_t group, i, h, current, best
        cdef double cost, least
        self.check_labels(labels)
        require(has_shape(centers, self.n_clusters, self.n_features)
                and offsets.shape[0] == ceilings.shape[0] == self.n_clusters, "a center and two terms for each cluster")
        require(has_shape(metrics, self.norms.shape[0], self.metric_size()), "the metrics that were announced")
        with nogil:
            self.sum_groups(metrics, labels)
            for group in range(self.n_groups):
                self.visit(group)
                for i in range(self.starts[group], self.starts[group + 1]):
                    self.measure(i, metrics)
                    current = best = labels[i]
                    least = self.attraction(current, &centers[current, 0], must_weight) + offsets[current]
                    least += cannot_weight * self.repulsion(current, ceilings[current])
                    for h in range(self.n_clusters):
                        if h == current:
                            continue
                        cost = self.attraction(h, &centers[h, 0], must_weight) + offsets[h]
                        if cost < least:  # Otherwise the repulsion, never negative, cannot matter.
                            cost += cannot_weight * self.repulsion(h, ceilings[h])
                            if cost < least:
                                best, least = h, cost
                    if best != current:
                        labels[i] = best
                        self.add_row(&self.own[current, 0], i, current, -1)
                        self.add_row(&self.friends[current, 0], i, current, -1)
                        self.add_row(&self.own[best, 0], i, best, 1)
                        self.add_row(&self.friends[best, 0], i, best, 1)
                self.store(group)

    def add_broken_links(self, const int64_t[::1] labels, double[:, ::1] must_scatter, double[:, ::1] cannot_scatter,
                         double[::1] cannot_counts):
        """After ``assign``, sum v v' over the broken links with an end in each cluster, v being a pair's difference.

        Full matrices are right once averaged with their transposes.
        """
        cdef Py_ssize_t group, i, h, home, count = self.n_features
        cdef double n_away
        cdef const double *x
        self.check_labels(labels)
        require(has_shape(must_scatter, self.n_clusters, self.metric_size())
                and has_shape(cannot_scatter, self.n_clusters, self.metric_size())
                and cannot_counts.shape[0] == self.n_clusters, "two scatters and a count for each cluster")
        with nogil:
            for group in range(self.n_groups):
                self.visit(group)
                for i in range(self.starts[group], self.starts[group + 1]):
                    x, home = &self.X[i, 0], labels[i]
                    n_away = self.all_friends[count] - self.friends[home, count]
                    if n_away > 0:
                        self.add_outer(&must_scatter[home, 0], n_away, x, x)
                        for h in range(self.n_clusters):
                            if h != home and self.friends[h, count] > 0:
                                self.add_outer(&must_scatter[home, 0], -2, x, &self.friends[h, 0])
                                self.add_outer(&must_scatter[h, 0], self.friends[h, count], x, x)
                    if self.foes[home, count] > 0:
                        cannot_counts[home] += self.foes[home, count] / 2
                        self.add_outer(&cannot_scatter[home, 0], self.foes[home, count], x, x)
                        self.add_outer(&cannot_scatter[home, 0], -1, x, &self.foes[home, 0])
                    self.spend(self.n_clusters * must_scatter.shape[1])

    cdef int check_labels(self, const int64_t[::1] labels) except -1:
        cdef bint fits = labels.shape[0] == self.X.shape[0] and within(labels, 0, self.n_clusters)
        return require(fits, "a cluster for each row")

    cdef inline Py_ssize_t metric_size(self) noexcept:
        return self.n_features * (self.n_features if self.full else 1)

    cdef inline int spend(self, Py_ssize_t work) except -1 nogil:
        self.work += work
        if self.work > WORK_BETWEEN_SIGNALS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef inline void add_outer(self, double *total, double factor, const double *a, const double *b) noexcept nogil:
        cdef Py_ssize_t j, n = self.n_features
        if self.full:
            for j in range(n):
                add_scaled(total + j * n, factor * a[j], b, n)
        else:
            for j in range(n):
                total[j] += factor * a[j] * b[j]

    cdef inline int measure(self, Py_ssize_t i, const double[:, ::1] metrics) except -1 nogil:
        """Make row i the row being visited."""
        cdef Py_ssize_t m, j, n = self.n_features
        cdef const double *x = &self.X[i, 0]
        cdef const double *metric
        cdef double *product
        for m in range(metrics.shape[0]):
            metric, product = &metrics[m, 0], &self.products[m, 0]
            if self.full:
                for j in range(n):
                    product[j] = dot(metric + j * n, x, n)
            else:
                for j in range(n):
                    product[j] = metric[j] * x[j]
            self.norms[m] = dot(product, x, n)
        return self.spend(self.n_clusters * metrics.shape[1])

    cdef inline Py_ssize_t metric_of(self, Py_ssize_t h) noexcept nogil:
        return h if self.norms.shape[0] > 1 else 0

    cdef inline void add_row(self, double *cell, Py_ssize_t i, Py_ssize_t h, double sign) noexcept nogil:
        add_scaled(cell, sign, &self.X[i, 0], self.n_features)
        cell[self.n_features] += sign
        cell[self.n_features + 1] += sign * self.norms[self.metric_of(h)]

    cdef inline double distance_to(self, const double *cell, Py_ssize_t m) noexcept nogil:
        """The summed squared distance, under metric m, from the row being visited to a cell's rows."""
        cdef Py_ssize_t n = self.n_features
        if cell[n] == 0:
            return 0
        return cell[n] * self.norms[m] - 2 * dot(&self.products[m, 0], cell, n) + cell[n + 1]

    cdef inline double attraction(self, Py_ssize_t h, const double *center, double must_weight) noexcept nogil:
        """The row's distance and must-link terms in cluster h, less what is the same for every cluster or every row."""
        cdef Py_ssize_t m = self.metric_of(h)
        cdef double links = -self.distance_to(&self.friends[h, 0], m)
        if self.norms.shape[0] > 1:
            self.all_friends[self.n_features + 1] = self.friend_norms[m]
            links += self.distance_to(&self.all_friends[0], m) / 2
        return self.norms[m] - 2 * dot(&self.products[m, 0], center, self.n_features) + must_weight * links

    cdef inline double repulsion(self, Py_ssize_t h, double ceiling) noexcept nogil:
        """The row's cannot-link terms in cluster h."""
        return self.foes[h, self.n_features] * ceiling - self.distance_to(&self.foes[h, 0], self.metric_of(h))

    cdef int sum_groups(self, const double[:, ::1] metrics, const int64_t[::1] labels) except -1 nogil:
        cdef Py_ssize_t group, i
        clear(self.group_norms)
        for group in range(self.n_groups):
            clear(self.own)
            for i in range(self.starts[group], self.starts[group + 1]):
                self.measure(i, metrics)
                self.add_row(&self.own[labels[i], 0], i, labels[i], 1)
                add_scaled(&self.group_norms[group, 0], 1, &self.norms[0], self.norms.shape[0])
            self.store(group)
        return 0

    cdef void store(self, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t h, cell = self.cell_starts[group]
        for h in range(self.n_clusters):
            if self.own[h, self.n_features] > 0:
                self.cell_clusters[cell] = h
                memcpy(&self.cells[cell, 0], &self.own[h, 0], self.own.shape[1] * sizeof(double))
                cell += 1
        self.cell_ends[group] = cell

    cdef void add_group(self, double *table, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t cell, width = self.cells.shape[1]
        for cell in range(self.cell_starts[group], self.cell_ends[group]):
            add_scaled(table + self.cell_clusters[cell] * width, 1, &self.cells[cell, 0], width)

    cdef void visit(self, Py_ssize_t group) noexcept nogil:
        """Make this the group being visited. Its partners stay put meanwhile, so they are summed only once."""
        cdef Py_ssize_t edge, h, n_metrics = self.norms.shape[0], width = self.cells.shape[1]
        clear(self.own)
        clear(self.foes)
        self.add_group(&self.own[0, 0], group)
        memcpy(&self.friends[0, 0], &self.own[0, 0], self.n_clusters * width * sizeof(double))
        memcpy(&self.friend_norms[0], &self.group_norms[group, 0], n_metrics * sizeof(double))
        for edge in range(self.must_starts[group], self.must_starts[group + 1]):
            self.add_group(&self.friends[0, 0], self.must_groups[edge])
            add_scaled(&self.friend_norms[0], 1, &self.group_norms[self.must_groups[edge], 0], n_metrics)
        for edge in range(self.cannot_starts[group], self.cannot_starts[group + 1]):
            self.add_group(&self.foes[0, 0], self.cannot_groups[edge])
        memset(&self.all_friends[0], 0, width * sizeof(double))
        for h in range(self.n_clusters):
            add_scaled(&self.all_friends[0], 1, &self.friends[h, 0], width)


def place_chunklets(const double[:, ::1] costs, const int64_t[::1] order, const int64_t[::1] sizes,
                    const int64_t[::1] neighbor_starts, const int64_t[::1] neighbors, int64_t[::1] clusters):
    """CLWC's greedy rule: give a cluster to each chunklet that has -1 in ``clusters``, taking them in ``order``.

    A chunklet and its largest unplaced neighbor take the cheapest pair of distinct clusters that hold no neighbor of
    theirs. A chunklet with no such cluster takes the cheapest of all.
    """
    cdef Py_ssize_t position, chunklet, partner, edge, other, h, g, n_clusters = costs.shape[1]
    cdef double least
    require(n_clusters > 0 and sizes.shape[0] == clusters.shape[0] == costs.shape[0], "costs and a size per chunklet")
    require(within(order, 0, costs.shape[0]) and within(clusters, -1, n_clusters), "chunklets and clusters that exist")
    require(is_graph(neighbor_starts, neighbors, costs.shape[0]), "links between the chunklets")
    cdef double[:, ::1] allowed = np.empty((2, n_clusters))
    with nogil:
        for position in range(order.shape[0]):
            chunklet, partner = order[position], -1
            if clusters[chunklet] >= 0:
                continue
            for edge in range(neighbor_starts[chunklet], neighbor_starts[chunklet + 1]):
                other = neighbors[edge]
                if clusters[other] < 0 and (partner < 0 or sizes[other] > sizes[partner]):
                    partner = other
            allow(costs, chunklet, neighbor_starts, neighbors, clusters, &allowed[0, 0])
            if partner >= 0:
                allow(costs, partner, neighbor_starts, neighbors, clusters, &allowed[1, 0])
                least = INFINITY
                for h in range(n_clusters):
                    for g in range(n_clusters if allowed[0, h] < INFINITY else 0):
                        if g != h and allowed[0, h] + allowed[1, g] < least:
                            least, clusters[chunklet], clusters[partner] = allowed[0, h] + allowed[1, g], h, g
            if clusters[chunklet] < 0:
                h = cheapest(&allowed[0, 0], n_clusters)
                clusters[chunklet] = h if allowed[0, h] < INFINITY else cheapest(&costs[chunklet, 0], n_clusters)


cdef void allow(const double[:, ::1] costs, Py_ssize_t chunklet, const int64_t[::1] neighbor_starts,
                const int64_t[::1] neighbors, const int64_t[::1] clusters, double *allowed) noexcept nogil:
    """Copy a chunklet's costs, with infinity for each cluster that holds a neighbor."""
    cdef Py_ssize_t edge
    memcpy(allowed, &costs[chunklet, 0], costs.shape[1] * sizeof(double))
    for edge in range(neighbor_starts[chunklet], neighbor_starts[chunklet + 1]):
        if clusters[neighbors[edge]] >= 0:
            allowed[clusters[neighbors[edge]]] = INFINITY


cdef Py_ssize_t cheapest(const double *costs, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t h, best = 0
    for h in range(n):
        if costs[h] < costs[best]:
            best = h
    return best
