# The check of a table's parents, which both modules take in the same four arrays.
from libc.stdint cimport int64_t, uint8_t

from ssmbc._ext.checks cimport are_offsets, require, within


cdef inline int check_parents(int64_t F, const int64_t[::1] order, const int64_t[::1] first_parent,
                              const int64_t[::1] parent, const double[::1] slope) except -1:
    cdef uint8_t[::1] placed = bytearray(F + 1)
    cdef int64_t position, j, e
    cdef bint ordered = True
    require(are_offsets(first_parent, F, parent.shape[0]), "offsets into the parents for each column")
    require(slope.shape[0] == parent.shape[0] and within(parent, 0, F), "a column and a slope for each parent")
    require(order.shape[0] == F and within(order, 0, F), "an order of the columns")
    for position in range(F):
        j = order[position]
        for e in range(first_parent[j], first_parent[j + 1]):
            ordered &= placed[parent[e]]
        ordered &= not placed[j]
        placed[j] = 1
    return require(ordered, "each column once in the order, after its parents")
