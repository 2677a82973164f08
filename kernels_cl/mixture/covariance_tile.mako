## What the scatter kernels share. A patch is the part of a component's statistics that one work-item
## holds: see clcluster/mixture/covariance_tiles.py. Its columns are features, numbered from 0 within the patch.

## Declares FEATURE(c), the feature of the patch's column c. Columns past the last feature repeat it.
<%def name="locate(number)">\
% if patch.shape == "rectangle":
    // Block pairs are numbered along the rows of a strict lower triangle.
    uint left = 1, right = ${number} / ${patch.height // patch.breadth};
    for (; right >= left; left++) right -= left;
    left *= ${patch.height};
    right = right * ${patch.height} + ${number} % ${patch.height // patch.breadth} * ${patch.breadth};
#define FEATURE(c) ((c) < ${patch.height} ? min(left + (c), ${patch.n_features - 1}u) : right + (c) - ${patch.height})
% elif patch.count > 1:
#define FEATURE(c) min(${number} * ${patch.height} + (c), ${patch.n_features - 1}u)
% else:
#define FEATURE(c) (c)
% endif
</%def>

## On a GPU, an `active` work-item keeps the patch of component k in registers.
<%def name="declare_sums()">\
% for c in range(patch.n_columns):
    const real centre${c} = active ? centres[(ulong)k * ${patch.n_features} + FEATURE(${c})] : 0;
% endfor
    real ${", ".join(f"sum{slot} = 0" for slot in range(patch.n_slots))};
</%def>

## Adds row r of the local `tile`, with its `share`.
<%def name="add_row()">\
% for c in range(patch.n_columns):
            const real d${c} = ((local const real *)tile[r])[${c}] - centre${c};
% endfor
% if patch.has_sums:
            sum0 += share;
% endif
% for i in range(patch.height):
            const real weighted${i} = share * d${i};
% if patch.has_sums:
            sum${1 + i} += weighted${i};
% endif
% for slot, (left, right) in patch.products.items():
% if left == i:
            sum${slot} += weighted${i} * d${right};
% endif
% endfor
% endfor
</%def>

<%def name="store_sums(part)">\
    if (active) {
        const ulong part = ${part};
        global real *out = parts + (part * ${patch.count} + number) * ${patch.n_slots} * n_components + k;
% for slot in range(patch.n_slots):
        out[${slot} * n_components] = sum${slot};
% endfor
    }
</%def>
