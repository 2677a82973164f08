## Of variance 1: values are divided by sigma on their way in, and multiplied on their way out.
<%def name="unit()">
vec activation(vec x, Unit *unit) { return x; }
vec sample(vec x, vec mean, Unit *unit) { return mean + draw_normal(unit); }
vec energy(vec value, vec bias, Unit *unit) { return (value - bias) * (value - bias) / 2; }
vec free_energy(vec x, vec bias, Unit *unit) { return (bias - x) * (bias + x) / 2; }
</%def>
