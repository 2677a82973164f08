## What the scatter kernels share. A covariance tile is the part of a component's statistics that one work-item holds:
## see clcluster/mixture/covariance_tiles.py. Its columns are features, numbered from 0 within the tile.

## Declares FEATURE(c), the feature of the tile's column c. Columns past the last feature repeat it.
<%def name="define_feature(tile_index)">\
% if cov_tile.shape == "rectangle":
    // Block pairs are numbered along the rows of a strict lower triangle.
    uint left = 1, right = ${tile_index} / ${cov_tile.height // cov_tile.breadth};
    for (; right >= left; left++) right -= left;
    left *= ${cov_tile.height};
    right = right * ${cov_tile.height} + ${tile_index} % ${cov_tile.height // cov_tile.breadth} * ${cov_tile.breadth};
#define FEATURE(c) ((c) < ${cov_tile.height} ? min(left + (c), ${cov_tile.n_features - 1}u) : right + (c) - ${cov_tile.height})
% elif cov_tile.count > 1:
#define FEATURE(c) min(${tile_index} * ${cov_tile.height} + (c), ${cov_tile.n_features - 1}u)
% else:
#define FEATURE(c) (c)
% endif
</%def>

## On a GPU, an `active` work-item keeps the tile of component k in registers.
<%def name="declare_sums()">\
% for c in range(cov_tile.n_columns):
    const real centre${c} = active ? centres[(ulong)k * ${cov_tile.n_features} + FEATURE(${c})] : 0;
% endfor
    real ${", ".join(f"sum{slot} = 0" for slot in range(cov_tile.n_slots))};
</%def>

## Adds row r of `staged_rows`, with its weighted responsibility `resp`.
<%def name="add_row()">\
% for c in range(cov_tile.n_columns):
            const real d${c} = ((local const real *)staged_rows[r])[${c}] - centre${c};
% endfor
% if cov_tile.has_sums:
            sum0 += resp;
% endif
% for i in range(cov_tile.height):
            const real weighted${i} = resp * d${i};
% if cov_tile.has_sums:
            sum${1 + i} += weighted${i};
% endif
% for slot, (left, right) in cov_tile.products.items():
% if left == i:
            sum${slot} += weighted${i} * d${right};
% endif
% endfor
% endfor
</%def>

<%def name="store_sums(partial)">\
    if (active) {
        const ulong partial = ${partial};
        global real *out = partials + (partial * ${cov_tile.count} + tile_index) * ${cov_tile.n_slots} * n_components + k;
% for slot in range(cov_tile.n_slots):
        out[${slot} * n_components] = sum${slot};
% endfor
    }
</%def>
