## The noisy rectified linear unit (Nair and Hinton, 2010), which stands for a rectified unit of endless steps.
<%def name="unit()">
vec activation(vec x, Unit *unit) { return softplus(x); }
vec sample(vec x, vec mean, Unit *unit) { return fmax(x + sqrt(logistic(x)) * draw_normal(unit), (vec)0); }
vec energy(vec value, vec bias, Unit *unit) { return value * (value / 2 - bias); }

// Minus the integral of softplus: the dilogarithm of -exp(x). For x <= 0 it is a series in s = softplus(x), with
// Bernoulli numbers; the rest follows by reflection.
vec free_energy(vec x, vec bias, Unit *unit) {
    const vec s = softplus(-fabs(x)), q = s * s;
    const vec even = 1 + q * (1 / REAL(36.0) + q * (-1 / REAL(3600.0) + q * (1 / REAL(211680.0)
                   + q * (-1 / REAL(10886400.0) + q / REAL(526901760.0)))));
    const vec integral = s * even + q / 4;
    return x < (vec)0 ? -integral : integral - x * x / 2 - REAL(1.6449340668482264);  // pi^2 / 6
}
</%def>
