# Declarations of em_sweep.h, em_maximize.h and em_plain.h; em_types.h explains each field.
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from "em_sweep.h" nogil:
    const double EM_LOG_2PI

    enum:
        EM_MISSING
        EM_ORPHAN

    ctypedef struct em_rows:
        int64_t N, F, D, L, C
        bint gappy
        double total_weight
        const double *x
        const int32_t *levels
        const double *weight
        const double *spread
        const int64_t *label
        const double *soft
        const uint8_t *gaps
        const int64_t *order
        const int64_t *first_parent
        const int64_t *parent
        const double *slope
        const int64_t *first_level
        const double *floor

    ctypedef struct em_term:
        int64_t column
        double square, linear, constant, half_log_var

    ctypedef struct em_emission:
        double none, own, stray

    ctypedef struct em_model:
        int64_t K, n_switched
        bint thesis, plain
        double nu
        double *mean
        double *var
        double *rho
        double *log_level
        uint8_t *own
        int64_t *on
        const int64_t *owner
        em_emission *emit
        em_emission *log_emit
        double *log_weight
        double *log_norm
        double *half_log_var
        double *precision
        double *shared_mean
        double *shared_precision
        double *shared_scale
        double *shared_shift
        double *shared_half_log_var
        int64_t *first_term
        em_term *terms
        double *offset
        double *half_log_det
        double *level_table
        double *fused_table
        double *counts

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
    double em_larger(double a, double b)
    double em_smaller(double a, double b)
    int64_t em_sums_size(const em_rows *rows, const em_model *m)
    int64_t em_scratch_size(const em_rows *rows, int64_t K)
    em_sums em_sums_at(double *buffer, const em_rows *rows, const em_model *m)
    void em_sweep(bint simd, const em_rows *rows, const em_model *m, const em_outputs *out, int64_t start,
                  int64_t stop, bint fitted, double *buffer, double *scratch)


cdef extern from "em_maximize.h" nogil:
    ctypedef struct em_step:
        double *choice
        double *scratch
        bint fitted, thorough

    double log_choose(double n, double k)
    void fill_choice(int64_t K, double *choice)
    int64_t em_step_size(const em_rows *rows, int64_t K)
    int64_t em_parameters(const em_rows *rows, int64_t j)
    void em_maximize(bint simd, const em_rows *rows, em_model *m, const em_sums *sums, const em_step *step)
    void em_prepare(bint simd, const em_rows *rows, em_model *m)


cdef extern from "em_plain.h" nogil:
    ctypedef struct em_fused:
        em_rows rows
        int32_t *links

    bint em_fuse(const em_rows *rows, em_fused *fused)
    void em_prepare_fused(bint simd, const em_rows *rows, const em_fused *fused, em_model *m)
    int64_t em_point_size(const em_rows *rows, int64_t K)
    void em_sweep_plain(bint simd, const em_rows *rows, const em_model *m, int64_t start, int64_t stop, double *buffer,
                        double *scratch)
    void em_maximize_plain(bint simd, const em_rows *rows, const em_fused *fused, const em_model *m,
                           const em_sums *sums, double *to)
    void em_move_to(bint simd, const em_rows *rows, em_model *m, const double *point, double *weight)
    double em_extrapolate(int64_t n, double *path, double longest)
