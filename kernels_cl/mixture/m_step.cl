<%include file="/templates/real.mako"/>
<%include file="/templates/extended.mako"/>
<% scalar = "double" if doubles else "float" %>\
#define D ${layout.n_features}
#define ENTRIES ${"(D * D)" if layout.full else "D"}
// The M-step in extended precision, as MStep in clcluster/mixture/m_step.py. Work-group k turns component k's totals into
// its count, mean, raw covariance and precision factor, and into its centre and pack for the next pass.
// status[k] is not 0 if the host must redo the iteration: the component is empty, has moved far, is beyond the limits of
// centring, or needs a floor. status[n_components] is the log-likelihood.
// `log_weights` is null, unless the totals are a posterior's: see add_prior.cl.
// A `shared` covariance is `pooled` if it is a matrix (tied), or else the same for all features (spherical).
// A large matrix is in `work`, where factorise.cl takes it between a stage "before" and a stage "after", and a stage
// "last" packs it. In the first and the last, get_num_groups(1) work-groups divide a component's entries.

#define LOST(variance, f) ((variance) < fmin(epsilon * rough(mean[f]) * epsilon * rough(mean[f]) + floors[f].s0, floors[f].s1))
#define SHIFT(f) divide(total(totals, sum_slots[f]), count)
#define COVARIANCE(e, i, c) subtract(divide(total(totals, product_slots[e]), count), multiply(SHIFT(i), SHIFT(c)))
#define SLICE ${0 if stage == "whole" else "get_group_id(1)"}
#define FOR_OWN(e, n) for (uint e = SLICE * GROUP + id; e < (n); e += ${1 if stage == "whole" else "get_num_groups(1)"} * GROUP)
#define FACTOR(e) ((e) / D > (e) % D ? extend(0) : (e) / D == (e) % D ? roots[(e) % D] : multiply(roots[(e) % D], m[(e) % D][(e) / D]))
<%def name="lay_out(constant_term)">\
    FOR_OWN(e, ENTRIES) factor[e] = FACTOR(e);
    FOR_OWN(i, ${layout.size}) {
        const uint at = pack_order[i];
        packs[(ulong)k * ${layout.size} + i] =
            at == 0 ? ${constant_term} : at <= D ? rough(mean[at - 1]) : at <= 2 * D ? biases[at - 1 - D] : rough(FACTOR(at - 1 - 2 * D));
    }
</%def>
static inline ext pair_at(global const real *totals, ulong at) { return exact_sum(totals[2 * at], totals[2 * at + 1]); }
#define total(totals, slot) pair_at(totals, (ulong)(slot) * get_num_groups(0) + get_group_id(0))

// Every work-item must call this, and gets the group's sum.
static inline scalar sum_group(local scalar *terms, scalar term) {
    barrier(CLK_LOCAL_MEM_FENCE);
    terms[get_local_id(0)] = term;
    barrier(CLK_LOCAL_MEM_FENCE);
    ext sum = extend(0);
    for (uint i = 0; i < min(GROUP, D); i++) sum = add(sum, extend(terms[i]));  // callers loop over the features
    return rough(sum);
}

KERNEL void m_step(global const real *totals, ulong likelihood_at, global const uint *sum_slots,
                   global const uint *product_slots, global const uint *pack_order, global const scalar *log_weights,
                   global const ${scalar}2 *floors, global const scalar *rounding,
                   ${scalar} epsilon, ${scalar} min_eigenvalue, ${scalar} reg_covar,
                   ${scalar} ridge, ${scalar} max_shift, ${scalar} empty, ${scalar} n_rows, uint shared,
                   global const ext *pooled, global real *centres, global real *packs, global ext *work, ulong work_size,
                   global const real2 *scaling, ${scalar} max_offset, ${scalar} max_deviation,
                   global ext *states, global ext *status, uint iteration) {
    const uint id = get_local_id(0), k = get_group_id(0);
    states += (ulong)iteration * get_num_groups(0) * (1 + D + 2 * ENTRIES);  // each in a batch has its own
    status += iteration * (get_num_groups(0) + 1);
    global ext *mean = states + get_num_groups(0) + (ulong)k * D;
    global ext *covariance = states + get_num_groups(0) * (1 + D) + (ulong)k * 2 * ENTRIES, *factor = covariance + ENTRIES;
% if stage != "whole":
    global ext *own = work + k * work_size, *roots = own + 2 * ENTRIES;
    global ext (*m)[D] = (global ext (*)[D])(own + ${0 if stage == "before" else "ENTRIES"});
    global scalar *errors = (global scalar *)(roots + D), *variances = errors + D, *biases = variances + D;
% elif layout.full:
    local ext m[D][D], roots[D];
    local scalar errors[D], variances[D], biases[D];
% endif
% if stage == "last":
${lay_out("biases[D]")}\
}
<% return STOP_RENDERING %>\
% endif
    local scalar terms[GROUP];
    const ext count = total(totals, 0);
    scalar flags = !(rough(count) >= empty), log_determinant = 0, trace = 0;

% if stage != "after":
    for (uint f = SLICE ? D : id; f < D; f += GROUP) {
        const uint at = ${"f * D + f" if layout.full else "f"};
        const ext shift = SHIFT(f), variance = COVARIANCE(at, f, f);
        global real *centre = centres + (ulong)k * D + f;
        mean[f] = add(extend(*centre), shift);
        flags += rough(shift) * rough(shift) > max_shift * (rough(variance) + reg_covar) && (real)rough(mean[f]) != *centre;
        *centre = rough(mean[f]);
        covariance[at] = ${"shared ? pooled[at] : " if layout.full else ""}add(variance, divide(extend(ridge), count));
        trace += rough(covariance[at]);
% if layout.full:
        errors[f] = rough(subtract(extend((real)rough(mean[f])), mean[f]));
        m[f][f] = add(covariance[at], extend(reg_covar));
        variances[f] = rough(m[f][f]);
        flags += LOST(variances[f], f);
% endif
    }
% endif
% if layout.full and stage != "after":
    FOR_OWN(e, ENTRIES) {
        const uint i = e / D, c = e % D;
        if (i != c) {
            covariance[e] = shared ? pooled[e] : COVARIANCE(e, i, c);
            m[i][c] = c > i ? covariance[e] : extend(0);
        }
    }
% endif
% if stage == "before":
    (void)factor, (void)biases, (void)log_determinant, (void)trace;  // these are for the next stage
    flags = sum_group(terms, flags);
    if (id == 0 && SLICE == 0) status[k] = extend(flags);
}
<% return STOP_RENDERING %>\
% elif stage == "after":
    if (id == 0) flags += rough(status[k]);
% elif layout.full:
    // Elimination of the covariance L P L', held above the diagonal, leaves P on the diagonal and 1 / L below it.
    for (uint j = 0; j < D; j++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // the means are in global memory, and `offset` reads them all
        const ext reciprocal = divide(extend(1), m[j][j]);
        for (uint e = (j + 1) * D + id; e < ENTRIES; e += GROUP) {
            const uint i = e / D, c = e % D;
            if (c <= j || c >= i)
                m[i][c] = subtract(m[i][c], multiply(multiply(m[j][i], reciprocal), c == j ? extend(1) : m[j][c]));
        }
    }
% endif
% if layout.full:
    trace = 0;  // from here on, of the inverse correlation matrix
    scalar narrowness = 0;  // the trace of precision x diag(rounding): under 1, the covariance is above that floor
    for (uint i = id; i < D; i += GROUP) {
        roots[i] = inverse_root(m[i][i]);
        const scalar root = rough(roots[i]);
        log_determinant += log(root);
        scalar bias = errors[i], inverse = variances[i], rounded = rounding[i];
        for (uint c = 0; c < i; c++) {
            const scalar entry = rough(m[i][c]);  // its square alone could overflow a float
            bias += entry * errors[c];
            inverse += entry * (entry * variances[c]);
            rounded += entry * (entry * rounding[c]);
        }
% if layout.kind == "plain":
        scalar offset = 0;
        for (uint c = 0; c <= i; c++)
            offset += (c < i ? fabs(rough(m[i][c])) : 1) * (fabs(rough(mean[c]) - scaling[c].s0) + scaling[c].s1);
        flags += !(offset * root <= max_offset && root * scaling[i].s1 * max_deviation >= 1);
% endif
        biases[i] = bias * root;
        trace += inverse * root * root;
        narrowness += rounded * root * root;
    }
    flags += !(sum_group(terms, narrowness) < 1);
    flags += !(sum_group(terms, trace) * min_eigenvalue < 1);
% else:
    const scalar mean_variance = sum_group(terms, trace) / D;
    scalar distant = 0;
    global real *pack = packs + (ulong)(k / ${layout.members}) * ${layout.size};
    for (uint f = id; f < D; f += GROUP) {
        if (shared) covariance[f] = extend(mean_variance);
        const ext variance = add(covariance[f], extend(reg_covar));
        factor[f] = inverse_root(variance);
        flags += LOST(rough(variance), f) || !(rough(variance) >= rounding[f]);
        log_determinant += log(rough(factor[f]));
        distant += fabs(rough(mean[f])) * rough(factor[f]) > ${layout.near};
    }
    distant = sum_group(terms, distant);
    if (id == 0) pack[${layout.members} + k % ${layout.members}] = distant > 0;
    for (uint f = id; f < D; f += GROUP) {
        global real *term = pack + ${layout.head} + f * ${3 * layout.members} + k % ${layout.members};
        const real inverse = rough(factor[f]), subtracted = distant > 0 ? rough(mean[f]) : 0;
        term[0] = inverse;
        term[${layout.members}] = rough(multiply(subtract(extend(subtracted), mean[f]), extend(inverse)));
        term[${2 * layout.members}] = subtracted;
    }
% endif

    const scalar pi = ${"M_PI" if doubles else "M_PI_F"};
    const scalar log_weight = log_weights ? log_weights[k] : log(rough(count) / n_rows);
    const scalar constant_term = log_weight + sum_group(terms, log_determinant) - D * log(2 * pi) / 2;
    flags = sum_group(terms, flags);
% if stage == "after":
    (void)mean, (void)factor;
    if (id == 0) biases[D] = constant_term;
% elif layout.full:
    barrier(CLK_GLOBAL_MEM_FENCE);
${lay_out("constant_term")}\
% else:
    if (id == 0) pack[k % ${layout.members}] = constant_term;
% endif
    if (id == 0) {
        states[k] = count;
        status[k] = extend(flags);
        if (k == 0) status[get_num_groups(0)] = pair_at(totals, likelihood_at);
    }
}
