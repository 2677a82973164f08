<%include file="/templates/real.mako"/>
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define D ${layout.n_features}
#define ENTRIES ${"(D * D)" if layout.full else "D"}
// The M-step in double precision, as MStep in clcluster/mixture/m_step.py. Work-group k turns component k's totals into
// its count, mean, raw covariance and precision factor, and into its centre and pack for the next pass.
// status[k] is not 0 if the host must redo the iteration: the component is empty, has moved far, is beyond the limits of
// fp16, or needs a floor. status[n_components] is the log-likelihood.
// A `shared` covariance is `pooled` if it is a matrix (tied), or else the same for all features (spherical).
// A large matrix is in `work`, where factorise.cl takes it between a stage "before" and a stage "after", and a stage
// "last" packs it. In the first and the last, get_num_groups(1) work-groups divide a component's entries.

#define LOST(variance, f) ((variance) < fmin(epsilon * mean[f] * epsilon * mean[f] + floors[f].s0, floors[f].s1))
#define SHIFT(f) (total(totals, sum_slots[f]) / count)
#define SLICE ${0 if stage == "whole" else "get_group_id(1)"}
#define FOR_OWN(e, n) for (uint e = SLICE * GROUP + id; e < (n); e += ${1 if stage == "whole" else "get_num_groups(1)"} * GROUP)
#define FACTOR(e) ((e) / D > (e) % D ? 0 : roots[(e) % D] * ((e) / D == (e) % D ? 1 : m[(e) % D][(e) / D]))
<%def name="lay_out(constant_term)">\
    FOR_OWN(e, ENTRIES) factor[e] = FACTOR(e);
    FOR_OWN(i, ${layout.size}) {
        const uint at = pack_order[i];
        packs[(ulong)k * ${layout.size} + i] =
            at == 0 ? ${constant_term} : at <= D ? mean[at - 1] : at <= 2 * D ? biases[at - 1 - D] : FACTOR(at - 1 - 2 * D);
    }
</%def>
static inline double pair_at(global const real *totals, ulong at) { return (double)totals[2 * at] + totals[2 * at + 1]; }
#define total(totals, slot) pair_at(totals, (ulong)(slot) * get_num_groups(0) + get_group_id(0))

// Every work-item must call this, and gets the group's sum.
static inline double sum_group(local double *terms, double term) {
    barrier(CLK_LOCAL_MEM_FENCE);
    terms[get_local_id(0)] = term;
    barrier(CLK_LOCAL_MEM_FENCE);
    double sum = 0;
    for (uint i = 0; i < min(GROUP, D); i++) sum += terms[i];  // callers loop over the features
    return sum;
}

KERNEL void m_step(global const real *totals, ulong likelihood_at, global const uint *sum_slots,
                   global const uint *product_slots, global const uint *pack_order, global const double2 *floors,
                   global const double *rounding, double epsilon, double min_eigenvalue, double reg_covar, double ridge,
                   double max_shift, double empty, double n_rows, uint shared, global const double *pooled,
                   global real *centres, global real *packs, global double *work, ulong work_size,
                   global const real2 *scaling, double fp16_max_offset, double fp16_max_deviation,
                   global double *states, global double *status, uint iteration) {
    const uint id = get_local_id(0), k = get_group_id(0);
    states += (ulong)iteration * get_num_groups(0) * (1 + D + 2 * ENTRIES);  // each in a batch has its own
    status += iteration * (get_num_groups(0) + 1);
    global double *mean = states + get_num_groups(0) + (ulong)k * D;
    global double *covariance = states + get_num_groups(0) * (1 + D) + (ulong)k * 2 * ENTRIES, *factor = covariance + ENTRIES;
% if stage != "whole":
    global double *own = work + k * work_size, *errors = own + 2 * ENTRIES, *variances = errors + D, *roots = variances + D;
    global double *biases = roots + D, (*m)[D] = (global double (*)[D])(own + ${0 if stage == "before" else "ENTRIES"});
% elif layout.full:
    local double m[D][D], errors[D], variances[D], roots[D], biases[D];
% endif
% if stage == "last":
${lay_out("biases[D]")}\
}
<% return STOP_RENDERING %>\
% endif
    local double terms[GROUP];
    const double count = total(totals, 0);
    double flags = !(count >= empty), log_determinant = 0, trace = 0;

% if stage != "after":
    for (uint f = SLICE ? D : id; f < D; f += GROUP) {
        const uint at = ${"f * D + f" if layout.full else "f"};
        const double shift = SHIFT(f), variance = total(totals, product_slots[at]) / count - shift * shift;
        global real *centre = centres + (ulong)k * D + f;
        mean[f] = *centre + shift;
        flags += shift * shift > max_shift * (variance + reg_covar) && (real)mean[f] != *centre;
        *centre = mean[f];
        covariance[at] = ${"shared ? pooled[at] : " if layout.full else ""}variance + ridge / count;
        trace += covariance[at];
% if layout.full:
        errors[f] = (real)mean[f] - mean[f];
        m[f][f] = variances[f] = covariance[at] + reg_covar;
        flags += LOST(variances[f], f);
% endif
    }
% endif
% if layout.full and stage != "after":
    FOR_OWN(e, ENTRIES) {
        const uint i = e / D, c = e % D;
        if (i != c) {
            covariance[e] = shared ? pooled[e] : total(totals, product_slots[e]) / count - SHIFT(i) * SHIFT(c);
            m[i][c] = c > i ? covariance[e] : 0;
        }
    }
% endif
% if stage == "before":
    (void)factor, (void)biases, (void)log_determinant, (void)trace;  // these are for the next stage
    flags = sum_group(terms, flags);
    if (id == 0 && SLICE == 0) status[k] = flags;
}
<% return STOP_RENDERING %>\
% elif stage == "after":
    if (id == 0) flags += status[k];
% elif layout.full:
    // Elimination of the covariance L P L', held above the diagonal, leaves P on the diagonal and 1 / L below it.
    for (uint j = 0; j < D; j++) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // the means are in global memory, and `offset` reads them all
        const double reciprocal = 1 / m[j][j];
        for (uint e = (j + 1) * D + id; e < ENTRIES; e += GROUP) {
            const uint i = e / D, c = e % D;
            if (c <= j || c >= i) m[i][c] -= m[j][i] * reciprocal * (c == j ? 1 : m[j][c]);
        }
    }
% endif
% if layout.full:
    trace = 0;  // from here on, of the inverse correlation matrix
    double narrowness = 0;  // the trace of precision x diag(rounding): under 1, the covariance is above that floor
    for (uint i = id; i < D; i += GROUP) {
        roots[i] = rsqrt(m[i][i]);
        log_determinant += log(roots[i]);
        double bias = errors[i], inverse = variances[i], rounded = rounding[i];
        for (uint c = 0; c < i; c++) {
            bias += m[i][c] * errors[c];
            inverse += m[i][c] * m[i][c] * variances[c];
            rounded += m[i][c] * m[i][c] * rounding[c];
        }
% if layout.kind == "plain":
        double offset = 0;
        for (uint c = 0; c <= i; c++) offset += (c < i ? fabs(m[i][c]) : 1) * (fabs(mean[c] - scaling[c].s0) + scaling[c].s1);
        flags += !(offset * roots[i] <= fp16_max_offset && roots[i] * scaling[i].s1 * fp16_max_deviation >= 1);
% endif
        biases[i] = bias * roots[i];
        trace += inverse * roots[i] * roots[i];
        narrowness += rounded * roots[i] * roots[i];
    }
    flags += !(sum_group(terms, narrowness) < 1);
    flags += !(sum_group(terms, trace) * min_eigenvalue < 1);
% else:
    const double mean_variance = sum_group(terms, trace) / D;
    double distant = 0;
    global real *pack = packs + (ulong)(k / ${layout.members}) * ${layout.size};
    for (uint f = id; f < D; f += GROUP) {
        if (shared) covariance[f] = mean_variance;
        factor[f] = rsqrt(covariance[f] + reg_covar);
        flags += LOST(covariance[f] + reg_covar, f) || covariance[f] + reg_covar < rounding[f];
        log_determinant += log(factor[f]);
        distant += fabs(mean[f]) * factor[f] > ${layout.near};
    }
    distant = sum_group(terms, distant);
    if (id == 0) pack[${layout.members} + k % ${layout.members}] = distant > 0;
    for (uint f = id; f < D; f += GROUP) {
        global real *term = pack + ${layout.head} + f * ${3 * layout.members} + k % ${layout.members};
        const real inverse = factor[f], subtracted = distant > 0 ? mean[f] : 0;
        term[0] = inverse;
        term[${layout.members}] = (subtracted - mean[f]) * inverse;
        term[${2 * layout.members}] = subtracted;
    }
% endif

    const double constant_term = log(count / n_rows) + sum_group(terms, log_determinant) - D * log(2 * M_PI) / 2;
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
        status[k] = flags;
        if (k == 0) status[get_num_groups(0)] = (double)totals[2 * likelihood_at] + totals[2 * likelihood_at + 1];
    }
}
