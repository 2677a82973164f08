"""A matrix instruction as data: which lane of a subgroup holds which element of each operand.

An instruction does sums[r][c] += rows[r][k] * terms[c][k], summed over k. The part of an operand that one lane holds is
its fragment. The vendors' layouts are in matrix_units.py, and templates/tile/layout.mako turns one into OpenCL C.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Element = Literal["fp16", "tf32", "fp32", "fp64"]


@dataclass(frozen=True)
class Fragment:
    """Each bit of a lane's number, and of an element's place in its fragment, is one bit of r, c or k.

    Both lists start at the lowest bit. So lanes="k0 k1 r0 r1 r2" says that lane l has k = l % 4 of row l / 4.
    Lanes that differ only in a bit marked "-" hold the same values.
    """

    lanes: str
    elements: str

    @property
    def size(self) -> int:
        return 1 << len(self.elements.split())

    def own_bits(self, axis: str) -> list[str]:
        """The bits of r, c or k that vary within a fragment."""
        return [bit for bit in self.elements.split() if bit[0] == axis]

    def lane_bits(self, axis: str) -> list[str]:
        return [bit for bit in self.lanes.split() if bit[0] == axis]

    def bits(self, axis: str) -> list[str]:
        """All the bits of r, c or k, in the vendor's order."""
        return sorted(self.own_bits(axis) + self.lane_bits(axis))

    def own_index(self, axis: str, element: int) -> int:
        """Which of the lane's own rows, columns or values of k an element belongs to."""
        places = self.elements.split()
        return sum((element >> places.index(bit) & 1) << i for i, bit in enumerate(self.own_bits(axis)))

    def index(self, bits: list[str]) -> str:
        """A C expression in `lane` and `e` for the number that has these bits, lowest first."""
        picked = [
            f"({name} >> {held.index(bit)} & 1) << {i}"
            for i, bit in enumerate(bits)
            for name, held in (("lane", self.lanes.split()), ("e", self.elements.split()))
            if bit in held
        ]
        return f"({' | '.join(picked) or 0})"

    def indices(self, bits: list[str]) -> list[int]:
        """What `index` comes to for each element of each lane, in the order in which fragments are stored."""
        places = self.elements.split() + self.lanes.split()
        return [sum((n >> places.index(bit) & 1) << i for i, bit in enumerate(bits)) for n in range(1 << len(places))]


@dataclass(frozen=True)
class Subgroup:
    """What a vendor's compiler needs for the lanes to work together, as bodies of C functions."""

    shuffle_xor: str
    """Returns the `uint word` of the lane whose number differs in `mask`."""
    any: str
    """Returns whether `uint condition` holds in any lane."""
    sync: str
    """Makes the lanes' writes to local memory visible to each other."""
    fp16_pair: str
    """Returns the floats `first` and `second`, rounded to the nearest fp16, as a uint."""
    preamble: str = ""
    kernel_attribute: str = ""


@dataclass(frozen=True, eq=False)
class Instruction:
    """Kernels do not see the vendor's numbering: a product is the same in any order of its rows, columns and k.

    They are renumbered so that each lane's own are consecutive. A lane must have the same rows of `rows` and of `sums`,
    which decides whether data rows are the vendor's A or B. Lanes with the same rows are partners.
    """

    element: Element
    rows: Fragment
    terms: Fragment
    sums: Fragment
    code: str
    """The body of a C function of the fragments `rows`, `terms` and `sums` that returns the new sums.

    A fragment is a vector of floats or doubles, or for fp16, of uints that hold two elements each.
    """
    roughness: int = 3
    """How many times the error bound of Hopper's sums of fp16 products, which keep 25 bits, is needed here.

    Three covers single precision that is cut off after every product.
    """
    subgroup: Subgroup | None = None
    """None if lanes work through local memory, or alone."""

    @cached_property
    def n_lanes(self) -> int:
        return 1 << len(self.sums.lanes.split())

    @cached_property
    def partners(self) -> int:
        return 1 << len(self.sums.lane_bits("c"))

    @property
    def row_lanes(self) -> int:
        return self.n_lanes // self.partners

    @cached_property
    def depth_bits(self) -> list[str]:
        """The vendor's name for each bit of k, as kernels count it."""
        return self.rows.own_bits("k") + self.rows.lane_bits("k")

    @cached_property
    def column_bits(self) -> list[str]:
        return self.sums.own_bits("c") + self.sums.lane_bits("c")

    @property
    def depth(self) -> int:
        return 1 << len(self.depth_bits)

    @property
    def columns(self) -> int:
        return 1 << len(self.column_bits)

    @property
    def own_rows(self) -> int:
        return 1 << len(self.sums.own_bits("r"))

    @property
    def own_depth(self) -> int:
        return 1 << len(self.rows.own_bits("k"))

    @property
    def own_columns(self) -> int:
        return self.columns // self.partners

    @property
    def copies(self) -> int:
        """How many lanes hold each element of the rows and of the terms."""
        return 1 << self.rows.lanes.count("-")

    @property
    def terms_bytes(self) -> int:
        """Of all the lanes' fragments of `columns` x `depth` terms."""
        return self.n_lanes * self.terms.size * {"fp16": 2, "fp64": 8}.get(self.element, 4)

    @property
    def symmetric(self) -> bool:
        """Whether a lane holds the same part of both operands, as templates/tile/gram.mako needs."""
        mirrored = self.rows.lanes.replace("r", "c") == self.terms.lanes and not self.terms.own_bits("c")
        return mirrored and self.depth == self.own_depth * self.partners and self.own_rows * self.columns <= 16

    @property
    def simulated(self) -> bool:
        return self.subgroup is None and self.n_lanes > 1
