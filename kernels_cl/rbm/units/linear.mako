## A Gaussian unit without its noise.
<%def name="unit()">
vec activation(vec x, Unit *unit) { return x; }
vec sample(vec x, vec mean, Unit *unit) { return mean; }
vec energy(vec value, vec bias, Unit *unit) { return (value - bias) * (value - bias) / 2; }
vec free_energy(vec x, vec bias, Unit *unit) { return (bias - x) * (bias + x) / 2; }
</%def>
