"""Finds what describes the genes in a table of expression, and so is no sample: their number, place and length."""

import re

import numpy as np

from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.io import names
from clcluster.io.selection.identifiers import are_whole, first_rows
from clcluster.io.table import Table

_FEWEST_GENES = 20  # among fewer, one sample may be above another throughout
_LONGEST_FRACTION = 0.1  # a gene is short beside its distance from the chromosome's start
_SHORTEST_GENES = 100  # bases, of the median gene
_MOST_CHROMOSOMES = 100
_MOST_ANNOTATIONS = 16  # columns that may stand before the samples


def gene_annotations(table: Table) -> dict[int, str]:
    """The positions of such columns, with the reason for each."""
    sample, headings = first_rows(table), [names.words(name) for name in table.columns]
    found = _bounds(sample, headings)
    has_bounds = bool(found)
    for position, heading in enumerate(headings):
        is_code, is_length = names.is_locus(heading), heading.endswith("length")
        if (is_code or is_length) and len(cells := sample[np.isfinite(sample[:, position]), position]):
            if is_length and cells.min() > 0 and (has_bounds or np.median(cells) >= _SHORTEST_GENES):
                found.append(position)
            if is_code and are_whole(cells) and cells.min() >= -1 and cells.max() <= _MOST_CHROMOSOMES:
                found.append(position)
    reasons = dict.fromkeys(found, "annotation")
    if table.index is None and not names.is_time(table.columns[0]) and _are_gene_numbers(sample):
        reasons.setdefault(0, "identifier")
    return reasons | {n: "reads of no gene" for n, name in enumerate(table.columns) if names.is_read_tally(name)}


def genes_only(table: Table, file_name: str = "") -> Table:
    """Without the rows that tally unassigned reads, which would be scored as genes and distort counts per million."""
    if tallies := list(filter(names.is_read_tally, table.index or ())):
        about = f"{file_name}: " if file_name else ""
        warn(f"{about}left out the rows that count reads of no gene: {', '.join(dict.fromkeys(tallies))}")
        return table.take_rows([not names.is_read_tally(name) for name in table.index or ()])
    return table


def _bounds(sample: Floats, headings: list[str]) -> list[int]:
    """A start and the end beside it: whole numbers, the second never the smaller, and either headed so or close."""
    found = []
    for position in range(len(headings) - 1):
        is_named = "start" in headings[position] and bool(re.search("end|stop", headings[position + 1]))
        if not is_named and position >= _MOST_ANNOTATIONS:
            continue
        pairs = sample[:, position : position + 2]
        start, end = pairs[np.isfinite(pairs).all(axis=1)].T
        if len(start) and are_whole(pairs) and (end >= start).all():
            longest = _LONGEST_FRACTION * min(np.median(start), start.std())
            is_close = (end > start).all() and np.median(end - start) < longest
            if is_named or (is_close and len(start) >= _FEWEST_GENES):
                found += [position, position + 1]
    return found


def _are_gene_numbers(sample: Floats) -> bool:
    """Samples are measured alike, so distinct whole numbers before nothing but fractions are none."""
    first, others = sample[:, 0], sample[:, 1:]
    if len(first) < _FEWEST_GENES or not others.size or not are_whole(first):
        return False
    return len(np.unique(first)) == len(first) and bool((np.abs(others - np.round(others)) > 0).any(axis=0).all())
