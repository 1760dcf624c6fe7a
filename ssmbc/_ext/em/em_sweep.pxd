# Declarations of em_sweep.h; em_types.h explains each field.
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from "em_sweep.h" nogil:
    const double EM_LOG_2PI

    ctypedef struct em_rows:
        int64_t N, F, D, L, C
        const double *x
        const int32_t *levels
        const double *weight
        const int64_t *label
        const double *soft
        const uint8_t *gaps
        const int64_t *order
        const int64_t *first_parent
        const int64_t *parent
        const double *slope
        uint8_t *is_parent

    ctypedef struct em_term:
        int64_t column
        double square, linear

    ctypedef struct em_model:
        int64_t K, n_used
        bint thesis
        double nu
        const double *mean
        const double *var
        const double *log_level
        double *emit
        double *log_emit
        double *log_weight
        double *log_norm
        double *half_log_var
        double *precision
        double *by_column
        double *shared_mean
        double *shared_precision
        int64_t *used
        int64_t *first_term
        em_term *terms
        double *offset
        double *half_log_det

    ctypedef struct em_sums:
        double *loglik
        double *precision
        double *mass
        double *mass_u
        double *votes
        double *levels
        double *first
        double *second
        double *part
        double *part_a
        double *part_b

    ctypedef struct em_outputs:
        double *resp
        double *density
        double *distance
        double *precision

    double em_log(double x)
    int64_t em_sums_size(const em_rows *rows, int64_t K)
    int64_t em_scratch_size(const em_rows *rows, int64_t K)
    em_sums em_sums_at(double *buffer, const em_rows *rows, int64_t K)
    void em_sweep(bint simd, const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start,
                  int64_t stop, bint fitted, double *buffer, double *scratch)
