## What the template of a unit type can use, followed by its code. A Unit is WIDTH neighbouring units of one row.
<%include file="/templates/exp.mako"/>
<%include file="/templates/philox.mako"/>
#define REAL(literal) ${"literal##f" if real == "float" else "literal"}

typedef struct {
% for name in (*unit_type.per_unit, *unit_type.state):
    vec ${name};
% endfor
    ulong seed, counter;  // the counter's low 48 bits are the row, and the rest count the draws
    uint column;
    global const vec *given;  // if not null, it replaces every uniform draw
} Unit;

// `parameters` has a row of `pitch` values for each.
static inline void load_parameters(Unit *unit, global const real *parameters, uint pitch, uint column) {
% for number, name in enumerate(unit_type.per_unit):
    unit->${name} = *(global const vec *)(parameters + ${number} * pitch + column);
% endfor
}

// Uniform on (0, 1], and a function of the seed, the row, the unit and the number of the draw alone.
static inline vec draw_uniform(Unit *unit) {
    if (unit->given) return *unit->given;
    unit->counter += 1ul << 48;
% for quad in range(max(1, width // 4)):
    const uint4 bits${quad} = philox(unit->seed, unit->counter, unit->column / 4 + ${quad});
% endfor
% if width == 2:
    return (vec)(to_uniform(unit->column % 4 ? bits0.s2 : bits0.s0), to_uniform(unit->column % 4 ? bits0.s3 : bits0.s1));
% else:
    return (vec)(${", ".join(f"to_uniform(bits{lane // 4}.s{lane % 4})" for lane in range(width))});
% endif
}

static inline vec draw_normal(Unit *unit) {
    const vec radius = sqrt(-2 * log(draw_uniform(unit)));
    return radius * cospi(2 * draw_uniform(unit));  // Box and Muller
}

static inline vec draw_bernoulli(vec chance, Unit *unit) {
    return draw_uniform(unit) <= chance ? (vec)1 : (vec)0;
}

static inline vec logistic(vec x) {
    const vec small = exp_negative_vec(x < (vec)0 ? x : -x);
    return (x < (vec)0 ? small : (vec)1) / (1 + small);
}

static inline vec softplus(vec x) {
    return (x < (vec)0 ? (vec)0 : x) + log1p(exp_negative_vec(x < (vec)0 ? x : -x));
}

${unit_type.source}
