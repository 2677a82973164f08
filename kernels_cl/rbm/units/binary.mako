<%def name="unit()">
vec activation(vec x, Unit *unit) { return logistic(x); }
vec sample(vec x, vec mean, Unit *unit) { return draw_bernoulli(mean, unit); }
vec energy(vec value, vec bias, Unit *unit) { return -bias * value; }
vec free_energy(vec x, vec bias, Unit *unit) { return -softplus(x); }
</%def>
