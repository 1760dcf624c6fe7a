/* Several discrete columns read as one, whose levels are their combinations: a row of 20 flags then takes 3 or 4
 * look-ups. Its log probabilities are sums of the columns' own, and the columns' counts are sums of its counts. */
#ifndef SSMBC_EM_FUSED_H
#define SSMBC_EM_FUSED_H

#include <stdlib.h>
#include <string.h>

#include "em_quad.h"

#define EM_MOST_COMBINATIONS 128 /* of one fused column: more fall out of the cache */
#define EM_ROWS_PER_COMBINATION 16 /* with fewer, filling the tables takes longer than the look-ups save */

typedef struct {
    em_rows rows;    /* with the fused columns' D, L and levels, and no first_level */
    int64_t n_links;
    int32_t *links;  /* n_links x 2: a fused level, and a level that it holds. The rows' levels follow in this block */
} em_fused;

/* Fill `fused`, whose `links` the caller frees. Returns 0 if there is no memory. */
static inline int em_fuse(const em_rows *rows, em_fused *fused) {
    const int64_t N = rows->N, D = rows->D, *first_level = rows->first_level;
    const int64_t paying = N / EM_ROWS_PER_COMBINATION, most = paying < EM_MOST_COMBINATIONS ? paying : EM_MOST_COMBINATIONS;
    int64_t *radix = calloc(3 * D + 1, sizeof *radix), G = 0, L = 0, n_links = 0;
    if (!radix) return 0;
    int64_t *end = radix + D, *size = end + D; /* of each fused column: after its last column, and its levels */
    for (int64_t i = 0; i < N; i++)
        for (int64_t d = 0; d < D; d++) radix[d] |= rows->levels[i * D + d] < 0; /* a gap is one level more */
    for (int64_t d = 0; d < D; d++) {
        radix[d] += first_level[d + 1] - first_level[d];
        if (!G || size[G - 1] * radix[d] > most) size[G++] = 1;
        size[G - 1] *= radix[d], end[G - 1] = d + 1;
    }
    for (int64_t g = 0; g < G; g++) n_links += size[g] * (end[g] - (g ? end[g - 1] : 0));
    int32_t *link = fused->links = malloc((2 * n_links + N * G + 1) * sizeof *link);
    int32_t *levels = link ? link + 2 * n_links : NULL;
    for (int64_t g = 0, start = 0; levels && g < G; L += size[g], start = end[g++]) {
        for (int64_t combination = 0; combination < size[g]; combination++)
            for (int64_t d = end[g] - 1, left = combination; d >= start; left /= radix[d--]) {
                const int64_t level = first_level[d] + left % radix[d];
                if (level < first_level[d + 1]) *link++ = (int32_t)(L + combination), *link++ = (int32_t)level;
            }
        for (int64_t i = 0; i < N; i++) {
            int64_t combination = 0;
            for (int64_t d = start; d < end[g]; d++) {
                const int64_t level = rows->levels[i * D + d];
                combination = combination * radix[d] + (level < 0 ? radix[d] - 1 : level - first_level[d]);
            }
            levels[i * G + g] = (int32_t)(L + combination);
        }
    }
    free(radix);
    if (!levels) return 0;
    fused->rows = *rows, fused->n_links = (link - fused->links) / 2;
    fused->rows.D = G, fused->rows.L = L, fused->rows.levels = levels, fused->rows.first_level = NULL;
    return 1;
}

/* Make one table, laid out as level_table, of another's sums: from L levels to the fused ones, or `back`. */
SSMBC_INLINE void em_relink(const em_fused *fused, int64_t L, int64_t K, int back, const double *from, double *to) {
    const int64_t n_from = 1 + (back ? fused->rows.L : L), n_to = 1 + (back ? L : fused->rows.L);
    for (int64_t k = 0; k < K; k += 4, from += 4 * n_from, to += 4 * n_to) {
        memset(to, 0, 4 * n_to * sizeof *to);
        for (const int32_t *link = fused->links; link < fused->links + 2 * fused->n_links; link += 2)
            add_quad(to + 4 + 4 * (int64_t)link[back], from + 4 + 4 * (int64_t)link[!back]);
    }
}

#endif
