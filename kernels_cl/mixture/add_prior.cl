<%include file="/templates/real.mako"/>
<%include file="/templates/extended.mako"/>
// Adds a Bayesian mixture's prior to a pass's totals, so that m_step.cl turns them into the posterior; and finds the
// log-weights of the next E-step. VariationalMStep and Posterior in clcluster/mixture/prior.py have the formulas.
// `posterior` is laid out as the totals are, with the slots: count, n sums, n_entries products; then the log-likelihood.
// Work-groups (k, any) divide the entries of component k.

#define CONCENTRATION prior[0]
#define MEAN_PRECISION prior[1]
#define DEGREES prior[2]
#define ROW_VARIANCE prior[3]
#define ROW_WEIGHT prior[4]
#define GAP(f) subtract(prior[5 + (f)], extend(centres[(ulong)k * n + (f)]))
#define SCATTER(e) prior[5 + n + (e)]
#define AT(slot, k) (2 * ((ulong)(slot) * n_components + (k)))
#define TOTAL(slot, k) multiply(ROW_WEIGHT, exact_sum(totals[AT(slot, k)], totals[AT(slot, k) + 1]))
#define SHIFT(f) divide(add(TOTAL(sum_slots[f], k), multiply(MEAN_PRECISION, GAP(f))), precision)

static inline void store_pair(global real *pair, ext value) {
    const real high = rough(value);
    pair[0] = high;
    pair[1] = rough(subtract(value, extend(high)));
}

// The recurrence raises x to where the asymptotic series has all the digits of a double.
static inline scalar digamma(scalar x) {
    scalar steps = 0;
    for (uint i = 0; i < 12 && x < 12; i++, x++) steps += 1 / x;
    const scalar q = 1 / (x * x), one = 1;
    return log(x) - 1 / (2 * x) - q * (one / 12 - q * (one / 120 - q * (one / 252 - q * (one / 240 - q / 132)))) - steps;
}

KERNEL void add_prior(global const real *restrict totals, ulong likelihood_at, global const uint *sum_slots,
                      global const uint *product_slots, global const real *centres, uint n, uint n_entries, uint tied,
                      uint stick_breaking, global const ext *prior, global real *restrict posterior,
                      global scalar *log_weights) {
    const uint k = get_group_id(0), n_components = get_num_groups(0), first = get_group_id(1) * GROUP + get_local_id(0);
    const ext count = TOTAL(0, k), precision = add(MEAN_PRECISION, count), degrees = add(DEGREES, count);
    for (uint e = first; e < n_entries; e += get_num_groups(1) * GROUP) {
        const uint i = n_entries > n ? e / n : e, c = e % n;
        const ext shift = SHIFT(i);
        ext scatter = add(SCATTER(e), TOTAL(product_slots[e], k));
        scatter = add(scatter, multiply(MEAN_PRECISION, multiply(GAP(i), GAP(c))));
        scatter = add(scatter, multiply(subtract(DEGREES, MEAN_PRECISION), multiply(shift, SHIFT(c))));
        if (i == c) {
            scatter = add(scatter, multiply(ROW_VARIANCE, count));
            store_pair(posterior + AT(1 + i, k), multiply(degrees, shift));
        }
        store_pair(posterior + AT(1 + n + e, k), scatter);
    }
    if (first > 0) return;

    // As digamma(b + 1) = digamma(b) + 1 / b, the expected logs of the earlier sticks' remainders add up to
    // -sum(1 / b), where each b is the concentration plus the counts of all later components.
    const scalar concentration = rough(CONCENTRATION);
    ext later = extend(0);
    scalar log_weight = 0;
    for (uint j = n_components; j-- > 0;) {
        if (stick_breaking && j < k) log_weight -= 1 / (concentration + rough(later));
        later = add(later, TOTAL(0, j));
    }
    const scalar n_rows = rough(later), own = stick_breaking ? 1 : concentration;
    log_weight += digamma(own + rough(count)) - digamma(n_rows + (stick_breaking ? 1 + concentration : n_components * own));

    const ext shared_degrees = tied ? add(DEGREES, divide(later, extend(n_components))) : degrees;
    const scalar each = log(rough(shared_degrees) / 2) + 1 / rough(precision);
    for (uint f = 0; f < n; f++) log_weight += (digamma(rough(subtract(shared_degrees, extend(f))) / 2) - each) / 2;

    log_weights[k] = fmax(log_weight, (scalar)${"-1e32f" if real == "float" else "-1e292"});  // see _ABSENT in packing.py
    store_pair(posterior + AT(0, k), degrees);
    if (k == 0) store_pair(posterior + AT(1 + n + n_entries, 0), exact_sum(totals[2 * likelihood_at], totals[2 * likelihood_at + 1]));
}
