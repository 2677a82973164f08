## What the two scatter kernels share. A patch is the part of a component's statistics that one work-item
## holds: see clcluster/mixture/patches.py. Its columns are features, numbered from 0 within the patch.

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
