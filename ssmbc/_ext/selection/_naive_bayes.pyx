"""Cross-validated predictions of Gaussian naive Bayes on subsets of the features."""

from libc.math cimport log
from libc.stdint cimport int64_t

from ssmbc._ext.checks cimport are_offsets, require, within

cdef enum:
    BLOCK = 256


def predict_naive_bayes(const double[:, ::1] X, const int64_t[::1] columns, const int64_t[::1] subsets,
                        const double[:, :, ::1] means, const double[:, :, ::1] variances,
                        const double[:, ::1] log_priors, const double[:, ::1] smoothing, const int64_t[::1] bounds,
                        int64_t[:, ::1] predicted):
    """Write the class of each test row under each subset to ``predicted``, which is subsets × test rows.

    Subset s is ``columns[subsets[s]:subsets[s + 1]]``. ``X`` is features × test rows, and fold f tests the rows from
    ``bounds[f]`` to ``bounds[f + 1]``. ``means`` and ``variances`` are folds × classes × features, and ``log_priors``
    is folds × classes. ``smoothing`` is folds × features: its largest value in a subset is added to every variance.
    """
    cdef double distances[BLOCK]
    cdef double best[BLOCK]
    cdef int64_t subset, fold, start, count, label, i, j
    cdef int64_t n_folds = means.shape[0], n_classes = means.shape[1], n_features = X.shape[0]
    cdef double added, mean, precision, product, offset, score
    cdef const double *values
    cdef int64_t *out
    require(n_folds == variances.shape[0] == log_priors.shape[0] == smoothing.shape[0], "the same folds throughout")
    require(0 < n_classes == variances.shape[1] == log_priors.shape[1], "the same classes throughout")
    require(n_features == means.shape[2] == variances.shape[2] == smoothing.shape[1], "the same features throughout")
    require(predicted.shape[1] == X.shape[1], "room for each test row")
    require(within(columns, 0, n_features), "columns that are features of X")
    require(are_offsets(subsets, predicted.shape[0], columns.shape[0]), "offsets of the subsets")
    require(are_offsets(bounds, n_folds, X.shape[1]), "bounds of each fold's test rows")
    with nogil:
        for subset in range(predicted.shape[0]):
            for fold in range(n_folds):
                added = 0
                for j in range(subsets[subset], subsets[subset + 1]):
                    added = max(added, smoothing[fold, columns[j]])
                start = bounds[fold]
                while start < bounds[fold + 1]:
                    count, out = min(bounds[fold + 1] - start, BLOCK), &predicted[subset, start]
                    for label in range(n_classes):
                        offset, product = 2 * log_priors[fold, label], 1
                        for i in range(count):
                            distances[i] = 0
                        for j in range(subsets[subset], subsets[subset + 1]):
                            values = &X[columns[j], start]
                            mean = means[fold, label, columns[j]]
                            precision = 1 / (variances[fold, label, columns[j]] + added)
                            if not 1e-300 < product * precision < 1e300:  # one logarithm serves many features
                                offset, product = offset + log(product), 1
                            product *= precision
                            for i in range(count):
                                distances[i] += precision * (values[i] - mean) * (values[i] - mean)
                        offset += log(product)
                        for i in range(count):
                            score = offset - distances[i]
                            if label == 0 or score > best[i]:
                                best[i], out[i] = score, label
                    start += count
