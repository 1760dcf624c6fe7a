"""What the wrappers' kernels ask of their arguments before they index without bounds checks."""

from libc.stdint cimport int64_t


cdef inline int check_positions(const int64_t[::1] positions, int64_t count, str name) except -1:
    cdef Py_ssize_t i
    for i in range(positions.shape[0]):
        if not 0 <= positions[i] < count:
            raise ValueError(f"{name} holds {positions[i]}, which is not from 0 to {count - 1}.")
    return 0


cdef inline int check_bounds(const int64_t[::1] bounds, int64_t n_parts, int64_t total, str name) except -1:
    """``bounds`` must cut ``total`` items into ``n_parts`` runs."""
    cdef Py_ssize_t i
    if bounds.shape[0] != n_parts + 1 or bounds[0] != 0 or bounds[n_parts] != total:
        raise ValueError(f"{name} must have {n_parts + 1} values, from 0 to {total}.")
    for i in range(n_parts):
        if bounds[i] > bounds[i + 1]:
            raise ValueError(f"{name} must not fall.")
    return 0
