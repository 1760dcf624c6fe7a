"""The family, scale, step and fences of sorted columns. The rules' constants come from the caller."""

from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, floor, isfinite, isnan, pow
from libc.stdint cimport int64_t, uint64_t

import numpy as np


cdef enum:  # positions in columns.FAMILIES, with one more for a column that does not vary
    UNDECLARED = -1
    CONTINUOUS, COUNT, INFLATED, BINARY, ORDINAL, CATEGORICAL, CONSTANT

cdef enum:  # the rows of `facts`
    CENTER, SCALE, LOW, ORIGIN, STEP, LOWER, UPPER, POINT, N_FACTS

cdef double NORMAL_IQR = 1.349


cdef struct Rules:
    bint mixed
    int64_t few_values, most_wild
    double wild_gap, common_share, rare_share, lopsided, anchor_steps, arithmetic_error, farthest


cdef struct Tally:
    double *value     # the distinct values, ascending
    int64_t *count
    int64_t m, n      # values, and rows


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef Tally tally(double *ordered, int64_t n, int64_t *count, bint exact, const Rules *rules) noexcept nogil:
    """Gather the distinct values at the front of a sorted column. Unless `exact`, 0.1 + 0.2 is tied with 0.3."""
    cdef int64_t i, tail, m = 0
    cdef double tolerance = 0, widest = 0, second = 0, gap, value, previous = ordered[0]
    while n and isnan(ordered[n - 1]):
        n -= 1
    if n > 2 and not exact:
        # Neither one jump to a code such as 1e30 nor a few wild values may make the other gaps look like errors.
        for i in range(1, n):
            gap = ordered[i] - ordered[i - 1]
            if gap > second:
                second, widest = min(gap, widest), larger(gap, widest)
        tail = max(<int64_t>(rules.common_share * n), min(rules.most_wild, (n - 2) // 2))
        tolerance = rules.arithmetic_error * min(second, ordered[n - 1 - tail] - ordered[tail])
        if ordered[n - 1] - ordered[0] <= 8 * DBL_EPSILON * fabs(ordered[0]):
            tolerance = INFINITY
    count[0] = 0
    for i in range(1, n):  # without branches: each row is written as the next value's start, and kept if it is one
        value = ordered[i]
        ordered[m + 1], count[m + 1] = value, i
        m += value - previous > tolerance
        previous = value
    m += n > 0
    for i in range(m):
        count[i] = (count[i + 1] if i + 1 < m else n) - count[i]
        ordered[i] += 0.0  # -0 and 0 sort in any order
    return Tally(ordered, count, m, n)


cdef double from_below(const Tally *t, int64_t rank) noexcept nogil:
    """The value that has `rank` rows before it."""
    cdef int64_t i = 0
    if t.m == t.n:
        return t.value[min(rank, t.m - 1)]
    while i < t.m - 1 and rank >= t.count[i]:
        rank -= t.count[i]
        i += 1
    return t.value[i]


cdef inline double quantile(const Tally *t, double share) noexcept nogil:
    return from_below(t, <int64_t>(share * (t.n - 1) + 0.5))


cdef bint is_far(const Tally *t, int64_t i, const Rules *rules) noexcept nogil:
    """Whether value i is the least or the greatest, and wildly far from those between them."""
    if t.m <= 2 * rules.most_wild or 0 < i < t.m - 1:
        return False
    return fabs(t.value[i] - t.value[i - 1 if i else 1]) > rules.wild_gap * (t.value[t.m - 2] - t.value[1])


cdef double spike_rows(const Tally *t, const Rules *rules) noexcept nogil:
    """From how many rows a value is far more common than the rest: one may be, or a floor and a ceiling among many."""
    cdef int64_t i, first = 0, second = 0, third = 0
    if t.m == t.n:
        return INFINITY
    for i in range(t.m):
        if t.count[i] > third:
            first, second, third = max(first, t.count[i]), max(second, min(first, t.count[i])), min(second, t.count[i])
    return larger(rules.lopsided * ((third if t.m > rules.few_values else second) + 1), rules.common_share * t.n)


cdef int64_t find_point(const Tally *t, bint declared, const Rules *rules) noexcept nogil:
    """The commonest value that deserves a point mass, or -1.

    A spike does. So does a far value that may well mark a class, and not a failed measurement: a common one, or 0."""
    cdef int64_t i, best = -1, commonest = 0
    cdef double spike = spike_rows(t, rules)
    cdef bint marks
    for i in range(t.m):
        if t.count[i] > t.count[commonest]:
            commonest = i
        if t.count[i] > rules.most_wild and (best < 0 or t.count[i] > t.count[best]):
            marks = is_far(t, i, rules) and (t.value[i] == 0 or t.count[i] >= rules.common_share * t.n)
            if marks or t.count[i] >= spike:
                best = i
    return commonest if best < 0 and declared else best


cdef void remove(Tally *t, int64_t at) noexcept nogil:
    cdef int64_t i
    t.n -= t.count[at]
    t.m -= 1
    for i in range(at, t.m):
        t.value[i], t.count[i] = t.value[i + 1], t.count[i + 1]


cdef double remove_wild(Tally *t, const Rules *rules) noexcept nogil:
    """Drop the few rows at each end that a wide gap parts from the rest. Returns the widest gap that would not."""
    cdef int64_t i, end, spanned, below = 0, above = 0
    cdef double inner, reach
    for end in range(2):  # a code such as -999 is one wild value, however often it stands
        i = end * (t.m - 1)
        if is_far(t, i, rules):
            t.n -= t.count[i] - 1
            t.count[i] = 1
    spanned = t.n - 1 - 2 * rules.most_wild
    inner = from_below(t, t.n - 1 - rules.most_wild) - from_below(t, rules.most_wild)
    if spanned < 1 or inner <= 0:
        return INFINITY
    # A range that spans k gaps is c times too small by a chance that falls as c ** -k.
    reach = inner * pow(rules.wild_gap, larger(rules.few_values / <double>spanned, 1))
    for i in range(1, rules.most_wild + 1):
        if from_below(t, i) - from_below(t, i - 1) > reach:
            below = i
        if from_below(t, t.n - i) - from_below(t, t.n - i - 1) > reach:
            above = i
    while below > 0:
        below -= t.count[0]
        remove(t, 0)
    while above > 0:
        above -= t.count[t.m - 1]
        remove(t, t.m - 1)
    return reach


cdef double ranked_gap(const Tally *t, int64_t rank, double *gaps) noexcept nogil:
    """The gap between neighboring values that has `rank` smaller ones, by quickselect."""
    cdef int64_t i, j, left = 0, right = t.m - 2
    cdef uint64_t state = 1
    cdef double pivot
    for i in range(t.m - 1):
        gaps[i] = t.value[i + 1] - t.value[i]
    while left < right:
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        i, j, pivot = left, right, gaps[left + <int64_t>(state >> 33) % (right - left + 1)]
        while i <= j:
            while gaps[i] < pivot:
                i += 1
            while gaps[j] > pivot:
                j -= 1
            if i <= j:
                gaps[i], gaps[j] = gaps[j], gaps[i]
                i, j = i + 1, j - 1
        if j < rank:
            left = i
        if rank < i:
            right = j
    return gaps[rank]


cdef double spike_width(const Tally *t, int64_t at) noexcept nogil:
    """The range of distances from a value to as many of its nearest other rows as it has itself."""
    cdef int64_t left = at - 1, right = at + 1, wanted = t.count[at]
    cdef double nearest = INFINITY, distance = 0
    while wanted > 0 and (left >= 0 or right < t.m):
        if right == t.m or (left >= 0 and t.value[at] - t.value[left] < t.value[right] - t.value[at]):
            distance, wanted, left = t.value[at] - t.value[left], wanted - t.count[left], left - 1
        else:
            distance, wanted, right = t.value[right] - t.value[at], wanted - t.count[right], right + 1
        nearest = min(nearest, distance)
    return distance - nearest


cdef double rounding_step(const Tally *t, double *gaps, const Rules *rules) noexcept nogil:
    """The lower quartile of the gaps, if ties are common; or the width of a spike that has no point mass."""
    cdef int64_t i
    cdef double step, spike
    if t.m < 2 or t.n - t.m <= rules.common_share * t.n:
        return 0
    step, spike = ranked_gap(t, (t.m - 2) // 4, gaps), spike_rows(t, rules)
    for i in range(t.m if t.m > rules.few_values else 0):
        if t.count[i] >= spike:
            step = larger(spike_width(t, i), step)
    return min(step, DBL_MAX / 4)


cdef int recognize(const Tally *t, double step, double *gaps, const Rules *rules) noexcept nogil:
    """The family of tame values with no point mass. A few on no even grid, such as a dilution series, are ordinal."""
    cdef int64_t i, quarter = (t.m - 1) // 4
    cdef double narrow
    if t.m == 2:
        return BINARY
    if t.m <= rules.few_values and t.n >= t.m * t.m:
        narrow = ranked_gap(t, quarter, gaps) * (1 + rules.arithmetic_error)
        if ranked_gap(t, t.m - 2 - quarter, gaps) > rules.lopsided * narrow:
            return ORDINAL
    if step == 0 or t.value[0] < 0:
        return CONTINUOUS
    for i in range(t.m):
        if t.value[i] != floor(t.value[i]):
            return CONTINUOUS
    return COUNT


cdef void describe(const Tally *t, double reach, const Rules *rules, double *facts) noexcept nogil:
    """Fill in the center, the scale, the fences, the low end and the origin of a power, given the step."""
    cdef int64_t tail, i = 0
    cdef double center = quantile(t, 0.5), limit, margin, origin
    cdef double scale = larger(min((quantile(t, 0.75) - quantile(t, 0.25)) / NORMAL_IQR, DBL_MAX), facts[STEP])
    facts[CENTER], facts[SCALE] = center, scale if scale > 0 else 1
    limit = 0.5 * rules.farthest * facts[SCALE] if rules.mixed else INFINITY  # beyond it, any number of rows are wild
    facts[LOWER] = larger(t.value[0] - reach, center - limit)
    facts[UPPER] = min(t.value[t.m - 1] + reach, center + limit)
    while t.value[i] < facts[LOWER]:
        i += 1
    facts[LOW] = t.value[i]
    # Ties at the low end span nothing, and a power that was anchored at them would tear them from the rest.
    tail = <int64_t>(rules.rare_share * t.n) + (1 if facts[STEP] else t.count[i])
    margin = larger(from_below(t, tail) - facts[LOW], rules.anchor_steps * facts[STEP])
    origin = center - facts[LOW] + larger(margin, rules.arithmetic_error * (center - facts[LOW] + facts[SCALE]))
    facts[ORIGIN] = origin if rules.mixed and t.m > rules.few_values and isfinite(origin) else NAN


cdef int survey_column(Tally *t, int family, double *gaps, const Rules *rules, double *facts) noexcept nogil:
    """Fill in `facts`, and return the family: the declared one, if the values allow it."""
    cdef int64_t at
    cdef double reach = INFINITY
    if t.m < 2:
        family = CONSTANT
    elif t.m == 2 and family in (UNDECLARED, INFLATED):
        family = BINARY
    elif family in (UNDECLARED, INFLATED):
        at = find_point(t, family == INFLATED, rules)
        if at >= 0:
            family, facts[POINT] = INFLATED, t.value[at]
            remove(t, at)
    if rules.mixed and family <= INFLATED:
        reach = remove_wild(t, rules)
    facts[STEP] = 1 if family == COUNT else rounding_step(t, gaps, rules)
    if family == UNDECLARED:
        family = recognize(t, facts[STEP], gaps, rules)
    if family in (BINARY, ORDINAL):
        reach = rules.wild_gap * (t.value[t.m - 1] - t.value[0])
    describe(t, reach, rules, facts)
    return family


def survey(double[:, ::1] ordered, int64_t[::1] family, Rules rules, double[:, ::1] facts, int64_t[::1] n_levels):
    """Survey each row of `ordered`, a sorted column with its NaN last, and leave its levels at its front.

    `family` holds the declared families, or -1, and receives the chosen ones. `facts` is columns x 8."""
    cdef int64_t j, F = ordered.shape[0], N = ordered.shape[1]
    cdef Tally t
    if not (family.shape[0] == facts.shape[0] == n_levels.shape[0] == F and facts.shape[1] == N_FACTS and N > 0):
        raise ValueError("each column needs a value, a family, eight facts and a number of levels")
    cdef int64_t[::1] count = np.empty(N, dtype=np.int64)
    cdef double[::1] gaps = np.empty(N)
    with nogil:
        for j in range(F):
            t = tally(&ordered[j, 0], N, &count[0], family[j] >= BINARY, &rules)
            if t.m == 0:  # described as the one value NaN
                t.m = t.n = t.count[0] = 1
            facts[j, POINT] = NAN
            family[j] = survey_column(&t, family[j], &gaps[0], &rules, &facts[j, 0])
            n_levels[j] = t.m if BINARY <= family[j] <= CATEGORICAL else 0
            if family[j] == INFLATED:
                ordered[j, 0], ordered[j, 1], n_levels[j] = facts[j, POINT], NAN, 2
