## Izhikevich's spiking neuron (2003), by Euler steps of half a millisecond. It has no energy.
<%def name="unit()">
void rest(Unit *unit) {
    unit->potential = unit->c;
    unit->recovery = unit->b * unit->c;
}

// The rate of firing, as a share of 100 Hz and at most 1.
vec activation(vec x, Unit *unit) {
    const vec current = unit->current + unit->gain * x;
    vec v = unit->potential, u = unit->recovery, spikes = 0;
    for (uint i = 0; i < ${2 * duration}; i++) {
        // Below -100 mV, the parabola would throw an inhibited neuron over its threshold in one step.
        v += ((REAL(0.04) * v + 5) * v + 140 - u + current) / 2;
        v = v < (vec)-100 ? (vec)-100 : v;
        const ivec fires = v >= unit->threshold;
        v = fires ? unit->c : v;
        u += unit->a * (unit->b * v - u) / 2 + (fires ? unit->d : (vec)0);
        spikes += fires ? (vec)1 : (vec)0;
    }
    unit->potential = v;
    unit->recovery = u;
    return fmin(spikes * 10 / ${duration}, (vec)1);
}

vec sample(vec x, vec mean, Unit *unit) { return draw_bernoulli(mean, unit); }
</%def>
