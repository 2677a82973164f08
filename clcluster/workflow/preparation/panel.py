"""A panel: which marker each channel carries, and which of them to cluster on. CATALYST's is one of its forms."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from clcluster.core.phrases import listed
from clcluster.io.fcs.channel_names import bare_name, split_heading
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.names import fold, words
from clcluster.io.selection.columns import default_reasons
from clcluster.io.sheets import Annotations, SheetKind, origin_of, read_annotations
from clcluster.io.source import naming
from clcluster.io.table import Table
from clcluster.workflow.paths import file_named

Use = Literal["cluster", "report", "ignore", "not clustered", "guess"]
"""A channel that is "not clustered" is reported if it looks like a marker, and one to "guess" is then clustered on."""

Renamed = dict[str, tuple[str, str]]
"""By channel, the marker that the file gave it, and the one that took its place."""

_MARKER_HEADINGS = ("antigen", "marker", "markers", "marker name", "target", "antibody", "stain", "pns")
_LOOSER_MARKER_HEADINGS = ("desc", "description", "label", "name")
_SWITCH_HEADINGS = ("use channel", "use", "include", "keep")
_USE_HEADINGS = ("marker class", "class", "cluster", "clustering", "cluster on", "use for clustering", "lineage")
_HEADING_WORDS = {
    *("channel", "channels", "fcs", "colname", "detector", "parameter", "pnn", "metal", "dye", "fluorochrome"),
    *("class", "cluster", "clustering", "use", *_MARKER_HEADINGS, *_LOOSER_MARKER_HEADINGS),
}
_YES, _NO = ("1", "true", "t", "yes", "y", "x", "wahr", "vrai"), ("0", "false", "f", "no", "n", "falsch", "faux", "")
_CLASSES: dict[str, Use] = {
    **dict.fromkeys(("type", "lineage", "phenotype", "cluster", "clustering"), "cluster"),
    **dict.fromkeys(("state", "functional", "function", "signalling", "signaling", "activation"), "report"),
    **dict.fromkeys(("none", "ignore", "exclude"), "ignore"),
}
_USES: dict[str, Use] = {**_CLASSES, **dict.fromkeys(_YES, "cluster"), **dict.fromkeys(_NO, "not clustered")}


class PanelRow(NamedTuple):
    channel: str
    marker: str
    """Or "", to keep the file's own."""
    use: Use


@dataclass(frozen=True)
class Panel:
    rows: list[PanelRow]

    @classmethod
    def read(cls, option: Any, table: Table) -> Self:
        """`option` is a file, "FILE:SHEET", a DataFrame or a dict of columns. `table` has the channels."""
        source, sheet = file_named(option) or (option, None)
        finder = _ChannelFinder(table)
        with naming(origin_of(source, "panel")):
            kind = SheetKind(lambda cell: bool(finder.find(cell)), _HEADING_WORDS, ("channel", "marker"))
            found = read_annotations(source, kind, sheet)
            n_channels = [sum(bool(finder.channels(cell)) for cell in column) for column in found.columns]
            if not (n_keys := sum(bool(finder.find(cell)) for cell in found.columns[found.key])):
                raise ValueError(f"it names none of the channels, which are {listed(table.columns)}")
            _require_true_header(found)
            # Where a column has the channels, the markers beside them may be meant to correct the file's.
            by_channel = 2 * max(n_channels) > n_keys
            found = replace(found, key=n_channels.index(max(n_channels))) if by_channel else found
            uses, says_use = _uses(found)
            rows = map(PanelRow, found.columns[found.key], _markers(found, says_use, by_channel), uses)
            return cls([row for row in rows if row.channel])

    def renamed(self, table: Table) -> Renamed:
        old, finder = _own_markers(table), _ChannelFinder(table)
        new = {position: row.marker for row in self.rows for position in finder.find(row.channel) if row.marker}
        return {
            table.columns[n]: (old[n], marker) for n, marker in new.items() if marker != old[n] or table.markers is None
        }

    def uses(self, table: Table, named: Table) -> tuple[list[int], list[int], dict[int, str]]:
        """The positions to cluster on, those only to report, and why each other is not clustered on.

        `named` is the table with the panel's markers.
        """
        finder, uses = _ChannelFinder(table), dict[int, Use]()
        has_markers = any(row.marker for row in self.rows)  # so that a channel without one is an empty one
        for row in self.rows:
            for position in (found := finder.find(row.channel)):
                if position in uses:
                    raise ValueError(f"`panel=` has two rows for {table.columns[position]}")
                uses[position] = row.use
            if not found and (
                row.use in ("cluster", "report") or (row.use == "guess" and (row.marker or not has_markers))
            ):
                raise ValueError(f"`panel=` names {row.channel!r}, but there are only {listed(table.columns)}")
        guesses = default_reasons(named)
        clustered = [n for n, use in uses.items() if use == "cluster" or (use == "guess" and not guesses[n])]
        reported = [n for n, use in uses.items() if use == "report" or (use == "not clustered" and not guesses[n])]
        reasons = {
            n: "`panel=`" if n in reported or uses.get(n) == "ignore" else guess or "not in `panel=`"
            for n, guess in enumerate(guesses)
            if n not in clustered
        }
        return sorted(clustered), sorted(reported), reasons


def with_markers(table: Table, renamed: Mapping[str, tuple[str, str]]) -> Table:
    """A channel that has yet another marker than the old one keeps it: its stain may really have changed.

    A table that is not a cytometer's has no markers, so there the columns themselves are renamed.
    """
    finder, old = _ChannelFinder(table), _own_markers(table)
    new = {
        n: marker
        for channel, (was, marker) in renamed.items()
        for n in finder.channels(channel)
        if old[n] in ("", was, marker)
    }
    if not new:
        return table
    if is_cytometry(table):
        return replace(table, markers=[new.get(position, marker) for position, marker in enumerate(old)])
    return replace(table, columns=[new.get(position, name) for position, name in enumerate(table.columns)])


class _ChannelFinder:
    """As spelt, else in any case, else without the punctuation that R and FlowJo change."""

    def __init__(self, table: Table) -> None:
        self._channels, self._markers = (self._index(names) for names in (table.columns, _own_markers(table)))

    def channels(self, cell: str) -> list[int]:
        return self._look_up(self._channels, cell)

    def find(self, cell: str) -> list[int]:
        return self.channels(cell) or self._look_up(self._markers, cell)

    @staticmethod
    def _index(names: list[str]) -> dict[tuple[object, str], list[int]]:
        index = defaultdict(list)
        for position, name in enumerate(names):
            for spell in (str, fold, bare_name):
                index[spell, spell(name)].append(position)
        return {key: positions for key, positions in index.items() if key[1]}

    @staticmethod
    def _look_up(index: dict[tuple[object, str], list[int]], cell: str) -> list[int]:
        return next(filter(None, (index.get((spell, spell(cell))) for spell in (str, fold, bare_name))), [])


def _require_true_header(found: Annotations) -> None:
    """Otherwise, a mistake in the first channel of a panel without a header would drop that channel."""
    if any(found.headings) and _HEADING_WORDS.isdisjoint(words(" ".join(found.headings)).split()):
        raise ValueError(f"{found.headings[found.key]!r} is neither a channel nor a heading such as channel or marker")


def _own_markers(table: Table) -> list[str]:
    return table.markers or [split_heading(name)[1] for name in table.columns]


def _uses(found: Annotations) -> tuple[list[Use], set[int]]:
    """Each row's, and the columns that say so. A plain list of names is a list of what to cluster on."""
    spelt = {n: list(map(words, column)) for n, column in enumerate(found.columns) if n != found.key and any(column)}
    of_classes = [n for n, cells in spelt.items() if 2 * sum(map(_CLASSES.__contains__, cells)) > sum(map(bool, cells))]
    switch = found.headed(*_SWITCH_HEADINGS)
    deciding = [n for n in (found.headed(*_USE_HEADINGS), *of_classes, switch) if n in spelt]
    if not deciding:
        if unclear := [n for n, cells in spelt.items() if set(cells) <= {*_YES, *_NO} and len(set(cells)) > 1]:
            heading = found.headings[unclear[0]] or unclear[0] + 1
            raise ValueError(f"it is not clear what column {heading} switches; head it cluster, or remove it")
        return ["guess" if spelt else "cluster"] * len(found.columns[found.key]), set()
    column = deciding[0]
    if unknown := [cell for cell in found.columns[column] if words(cell) not in _USES]:
        raise ValueError(
            f"{unknown[0]!r} under {found.headings[column]} is none of type, state and none, or yes and no"
        )
    switches = spelt[switch] if switch in spelt else ["yes"] * len(spelt[column])
    uses: list[Use] = ["ignore" if on in _NO else _USES[cell] for cell, on in zip(spelt[column], switches, strict=True)]
    return uses, set(deciding)


def _markers(found: Annotations, says_use: set[int], by_channel: bool) -> list[str]:
    """The column that is headed so; or else the only other one beside the channels."""
    others = [n for n in range(len(found.columns)) if n != found.key and n not in says_use]
    headed = [found.headed(heading) for heading in (*_MARKER_HEADINGS, *_LOOSER_MARKER_HEADINGS * by_channel)]
    if columns := [n for n in headed if n in others] or others[: by_channel and len(others) == 1]:
        return found.columns[columns[0]]
    if by_channel and others and not says_use:
        raise ValueError("it is not clear which column has the markers; head it marker or antigen")
    return [""] * len(found.columns[found.key])
