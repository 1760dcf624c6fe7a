/* The price of merging one cluster with each of the others. */
#ifndef SSMBC_GAUSSIAN_TREE_H
#define SSMBC_GAUSSIAN_TREE_H

#include <stdint.h>

#include "em/em_math.h"
#include "simd.h"

typedef struct {
    int64_t n, d;
    double *centers; /* d x n */
    double *sizes, *traces, *costs; /* a cluster's cost is size log((trace of its scatter + ridge) / size) */
    double ridge;                   /* 0 for Ward's cost, which is the trace itself */
} Clusters;

SSMBC_INLINE void price_merges_body(const Clusters *c, int64_t a, int64_t live, double *restrict prices) {
    const double size = c->sizes[a], trace = c->traces[a] + c->ridge, cost = c->costs[a];
    for (int64_t b = 0; b < live; b++) prices[b] = 0.0;
    for (int64_t i = 0; i < c->d; i++) {
        const double *values = c->centers + i * c->n, own = values[a];
        for (int64_t b = 0; b < live; b++) prices[b] += (values[b] - own) * (values[b] - own);
    }
    if (c->ridge == 0) {
        for (int64_t b = 0; b < live; b++) prices[b] *= size * c->sizes[b] / (size + c->sizes[b]);
        return;
    }
    for (int64_t b = 0; b < live; b++) {
        const double both = size + c->sizes[b], share = 1 / both;
        const double merged = trace + c->traces[b] + size * c->sizes[b] * share * prices[b];
        prices[b] = both * em_log(merged * share) - cost - c->costs[b];
    }
}
SSMBC_DISPATCH(price_merges, (const Clusters *c, int64_t a, int64_t live, double *prices), (c, a, live, prices))

#endif
