## What the codebook updates share. `means` points to records of `pitch` reals: a weight, and the means of `block` features.
## A work-item has a vector of positions, and sums each one's weighted offsets from the record that is its `anchor`.

## The anchor is the heaviest record. A light one can be far from the result, which would then have its rounding error.
<%def name="find_anchor(visit, weight)">\
    vec heaviest = -1, anchor = 0;
${visit()}\
        const vec weight = ${weight};
        anchor = weight > heaviest ? (vec)v : anchor;
        heaviest = GREATER(weight, heaviest);
    }
</%def>

<%def name="begin_sums()">\
    real anchors[WIDTH], values[${block}][WIDTH];
    store_vec(anchor, 0, anchors);
    for (uint lane = 0; lane < WIDTH; lane++)
        for (uint j = 0; j < ${block}; j++) values[j][lane] = ((global const real *)means)[(ulong)anchors[lane] * ${pitch} + 1 + j];
% for j in range(block):
    const vec base${j} = load_vec(0, values[${j}]);
    vec offset${j} = 0;
% endfor
    vec total = 0;
</%def>

<%def name="add_to_sums(weight)">\
        const vec weight = ${weight};
        total += weight;
% for j in range(block):
        offset${j} += weight * (record[${(j + 1) // 4}].s${(j + 1) % 4} - base${j});
% endfor
</%def>

## Leaves each position's weight in totals[lane] and, if that is not 0, its means in values[feature][lane].
<%def name="end_sums()">\
    real totals[WIDTH];
    store_vec(total, 0, totals);
% for j in range(block):
    store_vec(base${j} + offset${j} / total, 0, values[${j}]);
% endfor
</%def>
