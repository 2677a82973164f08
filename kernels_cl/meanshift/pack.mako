## A `pack` holds one column of a work-item's PACK_WIDTH seeds, and a `mask` what comparing two packs gives.
<%
    suffix = "" if lanes == 1 else lanes
    whole = "int" if real == "float" or lanes == 1 else "long"
%>\
#define PACK_WIDTH ${lanes}
typedef ${real}${suffix} pack;
typedef ${whole}${suffix} mask;

// A CPU runtime's own any, min and max may work lane by lane.
static inline int any_lane(mask m) {
% if lanes * real_bytes == 64:
    const long8 m8 = as_long8(m);
    const long4 m4 = m8.lo | m8.hi;
    const long2 m2 = m4.lo | m4.hi;
    return (m2.lo | m2.hi) != 0;
% else:
    return ${"m != 0" if lanes == 1 else "any(m)"};
% endif
}

static inline pack pack_min(pack a, pack b) { return LESSER(a, b); }
static inline pack pack_max(pack a, pack b) { return GREATER(a, b); }
