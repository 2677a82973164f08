## The count of binary units that share their weights, with biases lowered by 1/2, 3/2 and so on (Nair and Hinton, 2010).
<%def name="unit()">
#define COPIES_OF_UNIT ${steps - 1}
vec activation(vec x, Unit *unit) {
    vec mean = 0;
    for (uint i = 0; i < COPIES_OF_UNIT; i++) mean += logistic(x - (i + REAL(0.5)));
    return mean;
}

vec sample(vec x, vec mean, Unit *unit) {
    vec count = 0;
    for (uint i = 0; i < COPIES_OF_UNIT; i++) count += draw_bernoulli(logistic(x - (i + REAL(0.5))), unit);
    return count;
}

// All the ways to switch on v of n copies weigh exp(-v^2 / 2) times the Gaussian binomial coefficient in 1 / e.
vec energy(vec value, vec bias, Unit *unit) {
    vec total = value * (value / 2 - bias);
    for (int i = 0; i < COPIES_OF_UNIT; i++)
        total += clamp(value - (real)i, (vec)0, (vec)1) * log(expm1((real)(-1 - i)) / expm1((real)(i - COPIES_OF_UNIT)));
    return total;
}

vec free_energy(vec x, vec bias, Unit *unit) {
    vec total = 0;
    for (uint i = 0; i < COPIES_OF_UNIT; i++) total -= softplus(x - (i + REAL(0.5)));
    return total;
}
</%def>
