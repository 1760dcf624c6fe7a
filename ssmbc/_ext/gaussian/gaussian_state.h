/* What one run of EM reads and writes. G is the number of components, and d that of features. */
#ifndef SSMBC_GAUSSIAN_STATE_H
#define SSMBC_GAUSSIAN_STATE_H

#include <stdint.h>

#define TILE 32 /* rows that are swept together; a feature's values in them fill eight AVX2 registers */

#if defined(__GNUC__)
#define LANES 4
typedef double lanes __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
#else
#define LANES 1
typedef double lanes;
#endif

#define PACKS (TILE / LANES)
#define EACH_PACK for (int p = 0; p < PACKS; p++)
#define EACH_ROW for (int r = 0; r < TILE; r++)
#define EACH_COMPONENT for (int64_t k = 0; k < G; k++)

typedef struct {
    int64_t n_tiles, d;
    const double *tiles;    /* n_tiles x d x TILE */
    const double *weight;   /* n_tiles x TILE; 0 for the padding */
    const double *label;    /* n_tiles x TILE: the row's component, or -1; NULL if no row has one */
    const double *variance; /* d: of each feature, over all rows */
} TiledRows;

/* A "matrix" has `size` entries: d if the orientation is I, when it is diagonal, and d x d otherwise. */
typedef struct {
    int64_t G, d, size;
    char volume, shape, orientation; /* the letters of the model's name */

    /* The sufficient statistics ("sums"), which a sweep writes and the M-step reads. */
    double *counts;   /* G + 1; the last is the noise's */
    double *centers;  /* G x d */
    double *scatters; /* G matrices, about the centers */
    double loglik;
    double entropy; /* the ICL's classification entropy: minus the sum of the log of each row's largest posterior */

    /* The parameters, which the M-step writes and a sweep reads. */
    double *proportions; /* G + 1 */
    double *means;       /* G x d */
    double *covariances; /* G matrices */
    double *factors;     /* G matrices: lower Cholesky factors, with reciprocals on the diagonal */
    double *log_dets;    /* G */
    double log_noise;    /* the noise's log density */

    /* A conjugate prior, as what it adds to each component's sums. Its mean is 0. */
    const double *prior_scatter; /* one matrix, or NULL for no prior */
    double prior_count, shrinkage;

    /* Regularization, as `regularize` in gaussian_models.h states it. */
    const double *ridge; /* one matrix, or NULL for none */
    double pooled_rows;

    /* The short way of gaussian_pooled.h. */
    const double *second_moment; /* d x d: the mean of x x' over the rows; NULL for the usual way */
    double *slopes;              /* G x d */

    /* Where an M-step that has no closed form left off. */
    int is_warm;
    double *volumes; /* G */
    double *axes;    /* G matrices, an axis in each row; the first alone if the orientation is shared */

    /* Scratch. */
    double *n, *W, *turned, *spare; /* G; G matrices; G matrices; two matrices */
    double *along, *spreads;        /* G x d each: scatter and variance along the axes */
    double *z, *y;                  /* (G + 1) x TILE; d x TILE */
    double *totals;                 /* G + 1 times (1 + d + the entries of a triangle) x LANES */
} EMState;

#endif
