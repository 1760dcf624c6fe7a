# What a kernel asks of its arguments on entry. After that its loops check no bound.
from libc.stdint cimport int64_t


cdef inline int require(bint holds, str need) except -1:
    if not holds:
        raise ValueError(f"The kernel needs {need}.")
    return 0


cdef inline bint within(const int64_t[::1] values, int64_t low, int64_t high) noexcept nogil:
    """Whether every value is at least `low` and below `high`."""
    cdef Py_ssize_t i
    cdef bint outside = False
    for i in range(values.shape[0]):
        outside |= (values[i] < low) | (values[i] >= high)
    return not outside


cdef inline bint are_offsets(const int64_t[::1] offsets, int64_t n_parts, int64_t total) noexcept nogil:
    """Whether these are the bounds of `n_parts` ranges, perhaps empty, that cover 0 to `total` in order."""
    cdef Py_ssize_t i
    if n_parts < 0 or offsets.shape[0] != n_parts + 1 or offsets[0] != 0 or offsets[n_parts] != total:
        return False
    for i in range(n_parts):
        if offsets[i] > offsets[i + 1]:
            return False
    return True
