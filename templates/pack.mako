## A `pack` holds one column of a work-item's LANES seeds, and a `mask` what comparing two packs gives.
<%
    suffix = "" if lanes == 1 else lanes
    whole = "int" if real == "float" or lanes == 1 else "long"
    halves = [lanes >> shift for shift in range(1, lanes.bit_length())]
%>\
#define LANES ${lanes}
typedef ${real}${suffix} pack;
typedef ${whole}${suffix} mask;

// A CPU runtime's own any, min and max may work lane by lane.
static inline int any_lane(mask m${lanes}) {
% for half in halves:
    const ${whole}${half if half > 1 else ""} m${half} = m${2 * half}.lo | m${2 * half}.hi;
% endfor
    return m1 != 0;
}

static inline pack lesser(pack a, pack b) { return LESSER(a, b); }
static inline pack greater(pack a, pack b) { return ${"fmax(a, b)" if gpu else "a > b ? a : b"}; }
