## What is subtracted from points before they are summed for a seed at p. A flat sum in single precision is about the
## nearest multiple of `grid`: that is accurate far from 0, and still equal for most seeds with the same neighbours. In
## double it is about 0, as scikit-learn's is.
<%def name="origin(p)">\
${p if query == "gaussian" else f"rint({p} * (1 / grid)) * grid" if real == "float" else "0"}\
</%def>
