## What is taken from the points before they are summed, for a seed at p: see visit_balls.cl. In single precision a
## flat sum is about the nearest multiple of `grid`, which keeps it accurate far from 0, and yet is the same for most
## seeds with the same neighbours. In double it is about 0, as scikit-learn's is.
<%def name="origin(p)">\
${p if job == "gaussian" else f"rint({p} * (1 / grid)) * grid" if real == "float" else "0"}\
</%def>
