## The epilogue of the E-steps in which partners (templates/tile/layout.mako) score different components for the same
## vec of rows: an online logsumexp and argmax. Labels are worked out only if the kernel is not `keeping` the scores.
<% exp = "native_exp" if ptx and real == "float" else "exp_negative_vec" %>\
typedef struct {
    vec row_max, sum;  // the greatest score, and the sum of exp(score - row_max)
    ivec best;
} LogSumExp;

static inline void begin(LogSumExp *total) {
    total->row_max = -REAL_MAX, total->sum = 0, total->best = 0;
}

// Adds a lane's n scores, which are those of the components from `first` on.
TILE_FUNCTION void add_scores(LogSumExp *total, const vec *scores, uint n, uint first, bool keeping) {
    vec greatest = total->row_max;
    #pragma unroll
    for (uint i = 0; i < n; i++) greatest = fmax(greatest, scores[i]);
    if (!keeping) {
        ivec best = 0;
        #pragma unroll
        for (uint i = 1; i <= n; i++) best = scores[n - i] == greatest ? (ivec)(n - i) : best;
        total->best = greatest > total->row_max ? best + (ireal)first : total->best;
    }
    total->sum *= ${exp}(total->row_max - greatest);
    #pragma unroll
    for (uint i = 0; i < n; i++) total->sum += ${exp}(scores[i] - greatest);
    total->row_max = greatest;
}

// Gives every partner the total of them all. A tie goes to the first component.
#define merge_partners(total, keeping) merge_totals(total, keeping EXCHANGE)
TILE_FUNCTION void merge_totals(LogSumExp *total, bool keeping EXCHANGE_PARAMETER) {
    vec greatest = total->row_max;
    FOR_PARTNERS(bit, PARTNERS) greatest = fmax(greatest, from_partner(greatest, bit));
    total->sum *= ${exp}(total->row_max - greatest);
    FOR_PARTNERS(bit, PARTNERS) total->sum += from_partner(total->sum, bit);
    total->best = total->row_max == greatest ? total->best : (ivec)INT_MAX;
    if (!keeping) FOR_PARTNERS(bit, PARTNERS) total->best = min(total->best, integers_from_partner(total->best, bit));
    total->row_max = greatest;
}
