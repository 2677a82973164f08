"""The prepared rows of FCS files, which stay in the files until a device needs them."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcluster.core.memory import new_result
from clcluster.core.types import Floats
from clcluster.io import Table
from clcluster.io.curves import Curve
from clcluster.io.fcs.stored import StoredEvents
from clcluster.io.source import naming
from clcluster.runtime import Session, open_sessions
from clcluster.shards import CheckedTable, Shard, open_shards
from clcluster.shards.encoded import EncodedPiece, EncodedRows, decoded
from clcluster.workflow.decoding.columns import Columns, can_decode, read_columns

if TYPE_CHECKING:
    from clcluster.workflow.preparation.recipe import Recipe

_SINGLE = np.dtype(np.float32)
_EXACT_BITS = 24  # of an integer in single precision


def can_be_stored(table: Table) -> bool:
    """Whether it is a sound table of an FCS file."""
    values = table.values
    is_plain = isinstance(values, np.ndarray) and values.dtype in (np.float32, np.float64) and values.size > 0
    return is_plain and table.markers is not None and not table.invalid_cells


def as_stored(table: Table) -> Table:
    """With its values as StoredEvents, so that it is prepared just as its file would be."""
    return replace(table, values=cast(Floats, StoredEvents.of_values(table.values)))


def transformed_on_device(curve: Curve | None, value: float) -> float:
    """What an event with this value becomes, to the last digit."""
    columns = Columns(StoredEvents.of_values(np.full((1, 1), value, _SINGLE)), np.ones((1, 1)), [curve])
    with open_sessions(None) as (session, *_):
        (piece,) = decoded(session, columns.pieces(session, _SINGLE, range(1)))
        return float(read_columns(session, piece, 1, _SINGLE)[0, 0])


@dataclass(frozen=True, eq=False)
class FileRows:
    """One file's share."""

    table: Table
    """All events and channels. Its values are StoredEvents."""
    recipe: "Recipe"
    columns: list[tuple[int | None, Curve | None]]
    """Each one's position in the table, or None if the file lacks it, and its transform."""
    kept: NDArray[np.integer] | None
    """The events that are rows, unless all are."""
    origin: Path | str | None = None
    """What errors call the file, unless the caller names it."""

    def __len__(self) -> int:
        return len(self.table.values if self.kept is None else self.kept)

    @property
    def events(self) -> StoredEvents:
        return cast(StoredEvents, self.table.values)

    def on_host(self, rows: NDArray[np.integer]) -> Floats:
        """These rows, by the steps that a small table takes."""
        values = np.full((len(rows), len(self.columns)), np.nan, self.events.dtype)
        if present := [
            (n, position, curve) for n, (position, curve) in enumerate(self.columns) if position is not None
        ]:
            places, positions, curves = map(list, zip(*present, strict=True))
            recipe = replace(self.recipe, positions=positions, curves=curves)
            with naming(self.origin) if self.origin else nullcontext():
                some = self.table.take_rows(rows if self.kept is None else self.kept[rows])
                prepared = recipe.transformed(recipe.compensated(some)).values
            if len(present) == len(self.columns):
                return prepared
            values[:, places] = prepared
        return values

    @cached_property
    def on_device(self) -> Columns:
        # Compensation is linear, so what it does to each channel alone gives its weights.
        n_channels = len(self.table.columns)
        weights = np.c_[
            self.recipe.compensated(self.table.with_values(np.eye(n_channels))).values, np.zeros(n_channels)
        ]
        positions = [n_channels if position is None else position for position, _ in self.columns]
        return Columns(self.events, weights[:, positions], [curve for _, curve in self.columns], self.recipe.is_checked)

    @property
    def suits_device(self) -> bool:
        """Whether kernels can decode it, and single precision keeps its digits, as it does after a transform."""
        plain = [self.events.channels[n] for n, curve in self.columns if n is not None and not curve]
        return can_decode(self.events) and all(
            channel.datatype == "F" or channel.bits <= _EXACT_BITS for channel in plain
        )


class StudyRows(EncodedRows):
    """The rows of several files, one after another."""

    def __init__(self, files: Sequence[FileRows]) -> None:
        self.files, self._starts = files, np.cumsum([0, *map(len, files)])
        super().__init__((int(self._starts[-1]), len(files[0].columns)), _SINGLE)
        self._last_taken: tuple[NDArray[np.integer], Floats] | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        recipe: "Recipe",
        dropped: NDArray[np.bool_] | None,
        places: Sequence[int | None] | None = None,
    ) -> Self:
        """One file's. `places` are the recipe's positions, with None for each column that the file lacks."""
        curves = iter(recipe.curves)
        columns = [(place, None if place is None else next(curves)) for place in places or recipe.positions]
        kept = None if dropped is None else np.flatnonzero(~dropped).astype(np.min_scalar_type(-len(dropped)))
        bare = replace(table, values=replace(cast(Any, table.values)))  # without the sample that it was judged by
        return cls([FileRows(bare, recipe, columns, kept)])

    @classmethod
    def pooled(cls, parts: Sequence[Self], origins: Sequence[Path | str]) -> Self:
        return cls([replace(part.files[0], origin=origin) for part, origin in zip(parts, origins, strict=True)])

    def beside(self, other: Self) -> Self:
        """With the columns of `other`, which has the same rows, after its own. The result is checked as `other` is."""
        pairs = zip(self.files, other.files, strict=True)
        return type(self)([replace(theirs, columns=own.columns + theirs.columns) for own, theirs in pairs])

    def take_columns(self, positions: Sequence[int]) -> Self:
        return type(self)([replace(file, columns=[file.columns[n] for n in positions]) for file in self.files])

    def pieces(self, session: Session, rows: range) -> Iterator[EncodedPiece]:
        for file, start in zip(self.files, self._starts.tolist(), strict=False):
            own = slice(max(0, rows.start - start), max(0, rows.stop - start))
            if len(events := range(len(file))[own] if file.kept is None else file.kept[own]):
                yield from file.on_device.pieces(session, _SINGLE, events)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            rows, columns = key
            positions = np.arange(self.shape[1])[columns]
            some = self.take_columns(np.atleast_1d(positions).tolist())
            values = np.asarray(some) if isinstance(rows, slice) and rows == slice(None) else some[rows]
            return values if positions.ndim else values[..., 0]
        rows = np.arange(*key.indices(len(self))) if isinstance(key, slice) else np.asarray(key)
        if rows.dtype.kind != "i" or rows.ndim != 1 or not 0 <= rows.min(initial=0) <= rows.max(initial=0) < len(self):
            rows = np.arange(len(self))[key]  # NumPy's rules for masks and the like, and its errors
            return self[rows.ravel()].reshape(*rows.shape, self.shape[1])
        # Several steps of a job judge the rows by one and the same sample.
        if (last := self._last_taken) is None or not np.array_equal(last[0], rows):
            with np.errstate(over="ignore", under="ignore"):
                last = self._last_taken = rows.copy(), self.on_host(rows).astype(_SINGLE, copy=False)
        return last[1].copy()

    def on_host(self, rows: NDArray[np.integer]) -> Floats:
        """These rows, by NumPy, in the type that a small study of these files has."""
        numbers = np.searchsorted(self._starts, rows, "right") - 1
        values = new_result((len(rows), self.shape[1]), np.result_type(*(file.events.dtype for file in self.files)))
        order = np.argsort(numbers, kind="stable")
        for number, own in enumerate(np.split(order, np.searchsorted(numbers[order], range(1, len(self.files))))):
            if len(own):
                values[own] = self.files[number].on_host(rows[own] - self._starts[number])
        return values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """With the very values that kernels see."""
        values, first = new_result(self.shape, _SINGLE), 0
        with open_sessions(None) as (session, *_):
            for piece in decoded(session, self.pieces(session, range(len(self)))):
                values[first : first + piece.n_rows] = read_columns(session, piece, self.shape[1], _SINGLE)
                first += piece.n_rows
        return np.asarray(values, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the values, since the files may be gone when it is loaded."""
        return np.asarray, (np.asarray(self),)

    def as_array(self) -> Floats:
        """All rows, for a caller who wants an array. NumPy prepares those that do not suit a device."""
        return np.asarray(self) if self.suits_device else self.on_host(np.arange(len(self)))

    @property
    def suits_device(self) -> bool:
        return all(file.suits_device for file in self.files)

    def load(self, titles: Sequence[str], allow_missing: bool) -> None:
        """Send the rows to the chosen devices, which keep what they have room for, and refuse any bad value."""
        with open_shards(CheckedTable(self, columns=titles, allow_nan=allow_missing), None, "single") as shards:
            shards.each(_load_streamed)


def _load_streamed(shard: Shard) -> None:
    for _ in shard.blocks():
        pass
