/* What a sweep reads and writes. N rows, F numeric columns, D discrete columns with L levels in all, C known classes
 * and K components. Matrices are row-major. */
#ifndef SSMBC_EM_TYPES_H
#define SSMBC_EM_TYPES_H

#include <stdint.h>

#define EM_TILE 32 /* rows handled together; one bit of a uint32_t stands for each */
#define EM_HALF 16 /* rows handled together where each needs more registers */

enum { EM_MISSING = 1, EM_ORPHAN = 2 }; /* a value is missing; a value of a parent is */

typedef struct {
    int64_t N, F, D, L, C;
    int gappy;             /* whether any row has a gap */
    double total_weight;
    const double *x;       /* N x F residuals, NaN where missing */
    const int32_t *levels; /* N x D, each below L, or -1 where missing */
    const double *weight;  /* N */
    const double *spread;  /* N, or NULL for all 1: the factor on every variance that is known of each row */
    const int64_t *label;  /* N: -1 for none, a class, or C + a row of `soft` */
    const double *soft;    /* rows x C: how well each class agrees with an uncertain label */
    const uint8_t *gaps;   /* N: EM_MISSING and EM_ORPHAN, if they hold of any column in the row */
    const int64_t *order;  /* F: parents come before their children */
    const int64_t *first_parent; /* F + 1 offsets into `parent` and `slope` */
    const int64_t *parent;
    const double *slope;
    const int64_t *first_level; /* D + 1 offsets among the levels */
    const double *floor;        /* F: the least variance */
} em_rows;

/* What a value x of one column adds to one component's squared distance, square * x^2 + linear * x + constant, and to
 * its half log determinant. */
typedef struct {
    int64_t column;
    double square, linear, constant, half_log_var;
} em_term;

/* The chance that a component gives a row no label, the label of its own class, and any one other label. */
typedef struct {
    double none, own, stray;
} em_emission;

typedef struct {
    int64_t K;
    int thesis, plain;        /* em_thesis.h and em_plain.h describe these two */
    double nu;                /* degrees of freedom of the t components; 0 for normal ones */
    double *mean, *var;       /* K x F; the thesis model has its lambda in a second K x F block */
    double *rho;              /* K x F, in the thesis model */
    double *log_level;        /* K x L */
    uint8_t *own;             /* K x (F + D) switches */
    int64_t n_switched, *on;  /* the columns with any switch on; and F + D: how many each has */
    const int64_t *owner;     /* K: a class, or below 0 */
    em_emission *emit, *log_emit; /* K */
    double *log_weight;       /* K */
    double *log_norm;         /* F + 1: the log normalizing constant for each number of observed columns */
    double *half_log_var;     /* K x F; the thesis model holds log(rho / sd) and log((1 - rho) / sd) here */
    double *precision;        /* shaped as var */
    /* A squared distance is the background's, which all components share, plus the component's few terms. */
    double *shared_mean, *shared_precision; /* F */
    double *shared_scale, *shared_shift;    /* F: the root of that precision, and the mean times the root */
    double *shared_half_log_var;            /* F */
    int64_t *first_term;                    /* K + 1 offsets into `terms` */
    em_term *terms;
    double *offset, *half_log_det; /* K: for a row without gaps, the sums of the constant parts */
    double *level_table;           /* log_level again, for each four components: (1 + L) x 4, with zeros for level -1 */
    double *fused_table, *counts;  /* if plain: that table for the fused columns, and room for the unfused sums */
} em_model;

/* Sums over rows, as offsets into one flat buffer. r is a row's weight in a component, and u its t precision. */
typedef struct {
    double *loglik, *precision;      /* 1 each; precision is the sum of r u, before u is divided by the row's spread */
    double *mass, *mass_u;           /* K: r and r u */
    double *votes;                   /* K x (C + 1): rows with no label, then with each */
    double *levels;                  /* K x L; if plain, laid out as fused_table */
    double *first, *second;          /* K x F: r u x and r u x^2 */
    double *part, *part_a, *part_b;  /* K x F: what gaps add to r and r u; or the thesis's sums 0, 1, 2 of theta */
} em_sums;

static inline int64_t em_level_sums(const em_rows *rows, const em_model *m) {
    return m->plain ? (m->K + 3) / 4 * 4 * (1 + rows->L) : m->K * rows->L;
}

/* The three last sums take room only where they are used. */
static inline int64_t em_sums_size(const em_rows *rows, const em_model *m) {
    return 2 + em_level_sums(rows, m) + m->K * (2 + rows->C + 1 + (m->thesis ? 5 : rows->gappy ? 4 : 2) * rows->F);
}

static inline em_sums em_sums_at(double *buffer, const em_rows *rows, const em_model *m) {
    const int64_t K = m->K;
    em_sums s;
    s.loglik = buffer;
    s.precision = buffer + 1;
    s.mass = buffer + 2;
    s.mass_u = s.mass + K;
    s.votes = s.mass_u + K;
    s.levels = s.votes + K * (rows->C + 1);
    s.first = s.levels + em_level_sums(rows, m);
    s.second = s.first + K * rows->F;
    s.part = s.second + K * rows->F;
    s.part_a = s.part + K * rows->F * (m->thesis || rows->gappy);
    s.part_b = s.part_a + K * rows->F * m->thesis;
    return s;
}

/* What a sweep leaves for each row. */
typedef struct {
    double *resp;      /* N x K posteriors */
    double *density;   /* N: log density, times the chance of the row's label */
    double *distance;  /* N: squared distance, averaged over the posteriors */
    double *precision; /* N: the t model's weight u, averaged likewise; 1 for normal components */
} em_outputs;

#endif
