"""The shapes of the tile product's loops that their callers must know: see templates/tile."""

from dataclasses import dataclass

from clcluster.runtime.fragments import Instruction

PACKED_BLOCK_ROWS = 64
"""The rows that a subgroup takes in packed.mako."""


@dataclass(frozen=True)
class StagedTiling:
    """For staged.mako."""

    down: int
    """Subgroups that have different rows. The rest of a work-group lies across them, with different columns."""
    strips: int
    """The vectors of rows of one lane. There must be as many subgroups across, or more."""
    lane_columns: int
    slab: int
    """The features that are in local memory together."""

    def across(self, unit: Instruction, group_size: int) -> int:
        return max(self.strips, group_size // (unit.n_lanes * self.down))

    def panel(self, unit: Instruction, group_size: int) -> int:
        """The columns that a work-group has at once."""
        return self.across(unit, group_size) * unit.partners * self.lane_columns

    def vectors(self, unit: Instruction, group_size: int) -> int:
        """The vectors of rows of a work-group."""
        return group_size // (unit.partners * self.across(unit, group_size)) * self.strips
