"""Every vendor's layouts, in simulated form, under each loop of the tile product."""

import numpy as np
import pytest

from clcluster.nearest import Centres
from clcluster.nearest.approximate import approximate_argmin
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT, force_profile
from clcluster.runtime.matrix_units import FAMILIES
from clcluster.shards import CheckedTable, open_shards
from tests.kernels.profiles import PROFILES, names
from tests.som.reference import distances

pytestmark = pytest.mark.kernels

# Families that share an instruction are tried once.
LAYOUTS = {
    (unit.code, unit.terms): (name, operands)
    for name, family in FAMILIES.items()
    for operands, unit in family.instructions.items()
}
KERNELS = {
    "fp16": [("approx_argmin_fp16", 19), ("fp16_filter", 35)],
    "single": [("approx_argmin_mma", 17)],
    "double": [("approx_argmin_mma", 17)],
}
CASES = [(name, operands, *kernel) for name, operands in LAYOUTS.values() for kernel in KERNELS[operands]]


@pytest.mark.parametrize(("family", "operands", "kernel", "n_features"), CASES)
def test_the_first_step_of_a_search_finds_the_nearest_centres(family, operands, kernel, n_features, used, force):
    held = 32 if kernel == "approx_argmin_fp16" else 0
    force(NearestHeuristics, fp16_lane_features=held, filter_min_centres=0 if operands == "fp16" else 1000)
    rng, dtype = np.random.default_rng(0), np.float64 if operands == "double" else np.float32
    X, centres = (rng.normal(5, 1, (n, n_features)).astype(dtype) for n in (300, 70))
    centres[69] = centres[0] + 1e-3  # fp16 cannot tell these apart
    lanes = FAMILIES[family].instructions[operands].n_lanes
    device = {"tensor_cores": f"simulated {family}", "max_group_size": 4 * lanes, "local_memory": 64 << 10}

    with force_profile(**PROFILES["large gpu"] | device), open_shards(CheckedTable(X), None, "auto") as shards:
        shard, sets = shards.only_shard, Centres.of(centres)
        argmin, labels = (
            approximate_argmin(shard, sets, sets.buffer(shard)),
            shard.session.buffer("labels", SEGMENT * 4),
        )
        argmin.refresh_centres()
        argmin.run(*shard.blocks(), labels)
        found = shard.session.read(labels, (SEGMENT,), np.int32)[: len(X)]

    assert f"nearest/{kernel}" in names(used)
    assert (found >= 0).mean() > 0.98
    np.testing.assert_array_equal(found[found >= 0], distances(X, centres).argmin(1)[found >= 0])
