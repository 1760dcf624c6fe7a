"""Cross-validated predictions of Gaussian naive Bayes on a subset of the features."""

from libc.math cimport log
from libc.stdint cimport int64_t

cdef enum:
    BLOCK = 256


def predict_naive_bayes(const double[:, ::1] X, const int64_t[::1] columns, const double[:, :, ::1] means,
                        const double[:, :, ::1] variances, const double[:, ::1] log_priors,
                        const double[:, ::1] smoothing, const int64_t[::1] bounds, int64_t[::1] predicted):
    """Write the class of each test row to ``predicted``.

    ``X`` is features × test rows, and fold f tests the rows from ``bounds[f]`` to ``bounds[f + 1]``. ``means`` and
    ``variances`` are folds × classes × features, and ``log_priors`` is folds × classes. ``smoothing`` is folds ×
    features: its largest value among ``columns`` is added to every variance.
    """
    cdef double distances[BLOCK]
    cdef double best[BLOCK]
    cdef int64_t fold, start, count, label, i, j
    cdef double added, mean, precision, offset, score
    cdef const double *values
    with nogil:
        for fold in range(means.shape[0]):
            added = 0
            for j in range(columns.shape[0]):
                added = max(added, smoothing[fold, columns[j]])
            start = bounds[fold]
            while start < bounds[fold + 1]:
                count = min(bounds[fold + 1] - start, BLOCK)
                for label in range(means.shape[1]):
                    offset = 2 * log_priors[fold, label]
                    for i in range(count):
                        distances[i] = 0
                    for j in range(columns.shape[0]):
                        values = &X[columns[j], start]
                        mean = means[fold, label, columns[j]]
                        precision = 1 / (variances[fold, label, columns[j]] + added)
                        offset += log(precision)
                        for i in range(count):
                            distances[i] += precision * (values[i] - mean) * (values[i] - mean)
                    for i in range(count):
                        score = offset - distances[i]
                        if label == 0 or score > best[i]:
                            best[i] = score
                            predicted[start + i] = label
                start += count
