"""What is known of the samples, as numbers; and how each module's eigengene goes with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from clcluster.core.phrases import listed
from clcluster.core.types import Doubles, Integers
from clcluster.io.names import distinct_names, fold, words
from clcluster.io.sheets import Annotations, SheetKind, origin_of, read_annotations
from clcluster.io.source import naming
from clcluster.io.table import LeftOut
from clcluster.io.text.cells import MINUS, MISSING, decimal_mark, number_pattern
from clcluster.workflow.design import with_reference_first
from clcluster.workflow.paths import file_named, path_parts

_HEADING_WORDS = {"sample", "id", "name", "trait", "group", "condition", "treatment", "patient", "batch"}
_KEY_HEADINGS = ("", "sample", "sample id", "sample name")
_UNKNOWN = ("unknown", "not available", "not applicable", "not reported")
_GENOTYPE = re.compile(r"([a-z])/?\1", re.IGNORECASE)
_FEWEST_SAMPLES = 3
_MOST_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Traits:
    names: list[str]
    """A column of numbers keeps its heading. A column of text gives "heading=level", which is 1 or 0."""
    values: Doubles
    """Traits x samples, with NaN for what is not known."""
    left_out: list[LeftOut]
    """The columns that give no trait, each with the reason."""
    unknown_samples: list[str]
    """Those that have no row."""

    @classmethod
    def read(cls, option: Any, samples: Sequence[str]) -> Self:
        """`option` is a file, "FILE:SHEET", a DataFrame or a dict. One column names the samples, and maybe others."""
        finder, (source, sheet) = _SampleFinder(samples), file_named(option) or (option, None)
        traits, left_out = list[tuple[str, Doubles]](), list[LeftOut]()
        with naming(origin_of(source, "traits")):
            kind = SheetKind(lambda cell: bool(finder.find(cell)), _HEADING_WORDS, ("sample", "trait"))
            table = read_annotations(source, kind, sheet)
            key, rows = finder.match(table)
            if not any(table.headings):
                raise ValueError("it needs a header, such as sample,diagnosis")
            for position, (heading, column) in enumerate(zip(table.headings, table.columns, strict=True)):
                if position != key and heading:
                    cells = [column[rows[sample]] if sample in rows else "" for sample in range(len(samples))]
                    if isinstance(found := _as_traits(heading, cells), str):
                        left_out.append(LeftOut(heading, found))
                    else:
                        traits += found
            if not traits:
                reasons = "".join(f"; {heading} {reason}" for heading, reason in left_out)
                raise ValueError(f"it has no trait that differs between the samples{reasons}")
        names, values = zip(*traits, strict=True)
        unknown = [name for sample, name in enumerate(samples) if sample not in rows]
        return cls(distinct_names(list(names)), np.array(values), left_out, unknown)


class Associations(NamedTuple):
    """Each is modules x traits."""

    correlations: Doubles
    p: Doubles
    p_adjusted: Doubles
    """By the method of Benjamini and Hochberg, over all modules and traits."""
    n_samples: Integers

    @property
    def ranking(self) -> tuple[Integers, Integers]:
        """The module and the trait of each test, the surest first."""
        return np.divmod(np.argsort(self.p, axis=None, kind="stable"), self.p.shape[1])

    @classmethod
    def of(cls, eigengenes: Doubles, traits: Traits) -> Self:
        """Pearson's r and its t-test, over the samples whose trait is known."""
        correlations, p = np.empty((2, len(eigengenes), len(traits.names)))
        is_known = ~np.isnan(traits.values)
        for trait, known in enumerate(is_known if len(eigengenes) else ()):
            correlations[:, trait], p[:, trait] = scipy.stats.pearsonr(
                eigengenes[:, known], traits.values[[trait]][:, known], axis=1
            )
        adjusted, is_tested = p.copy(), ~np.isnan(p)
        adjusted[is_tested] = scipy.stats.false_discovery_control(p[is_tested]) if is_tested.any() else []
        return cls(correlations, p, adjusted, np.broadcast_to(is_known.sum(axis=1), p.shape))


class _SampleFinder:
    """A cell names a sample as spelt, or else in any case and with other separators, or without folder and suffix."""

    def __init__(self, samples: Sequence[str]) -> None:
        self._samples, self._places = samples, defaultdict[tuple[int, str], list[int]](list)
        for sample, name in enumerate(samples):
            for spelling in enumerate(self._spellings(name)):
                self._places[spelling].append(sample)

    @staticmethod
    def _spellings(name: str) -> list[str]:
        """R puts an X before a name that starts with a digit, and featureCounts names a sample by its file's path."""
        stem = re.sub(r"\.(bam|sam|cram|cel)(\.gz)?$", "", path_parts(name)[0])
        return [name, *(re.sub(r"[-_. ]+", " ", re.sub(r"^x(?=\d)", "", one)) for one in (fold(name), stem))]

    def find(self, cell: str) -> list[int]:
        spellings = (spelling for spelling in enumerate(self._spellings(cell)) if spelling[1])
        return next((self._places[spelling] for spelling in spellings if spelling in self._places), [])

    def match(self, table: Annotations) -> tuple[int, dict[int, int]]:
        """The column that names the most samples, and the row of each of those."""
        found = [[self.find(cell) for cell in cells] for cells in table.columns]
        counts = [len({sample for some in column for sample in some}) for column in found]
        if max(counts, default=0) < _FEWEST_SAMPLES:
            raise ValueError(f"it needs a row for each sample, and no column names them: {listed(self._samples)}")
        equals = [n for n, count in enumerate(counts) if count == max(counts)]
        key, *others = [n for n in equals if words(table.headings[n]) in _KEY_HEADINGS] or equals
        if rivals := [table.headings[n] for n in others if found[n] != found[key]]:
            headings = f"{table.headings[key]!r} and {rivals[0]!r}"
            raise ValueError(f"{headings} both name the samples, but differently; head only the right one sample")
        rows = dict[int, int]()
        for row, (cell, samples) in enumerate(zip(table.columns[key], found[key], strict=True)):
            if len(samples) > 1:
                raise ValueError(f"{cell!r} may be any of {listed([self._samples[sample] for sample in samples])}")
            if samples and rows.setdefault(samples[0], row) != row:
                raise ValueError(f"it has two rows for {self._samples[samples[0]]}")
        return key, rows


def _as_traits(heading: str, cells: list[str]) -> list[tuple[str, Doubles]] | str:
    """The traits that a column gives, or the reason why it gives none."""
    cells = ["" if words(cell) in _UNKNOWN else cell for cell in cells]
    numbers = _numbers(cells)
    if not np.isinf(numbers).any():
        return _why_unusable(Counter(numbers[~np.isnan(numbers)].tolist())) or [(heading, numbers)]
    # Case tells genotypes apart, such as AA and Aa, and nothing else.
    spellings: dict[str, str] = {}
    cells = [spellings.setdefault(cell if _GENOTYPE.fullmatch(cell) else fold(cell), cell) for cell in cells]
    counts = Counter(filter(None, cells))
    if reason := _why_unusable(counts):
        return reason
    if len(counts) > min(_MOST_LEVELS, max(2, counts.total() // 2)):
        return f"is text such as {cells[np.isinf(numbers).argmax()]!r}, with {len(counts):,} different values"
    levels, texts = with_reference_first(list(counts)), np.array(cells)
    # Of two levels, one says it all.
    return [
        (f"{heading}={level}", np.where(texts == "", np.nan, texts == level)) for level in levels[len(levels) == 2 :]
    ]


def _why_unusable(counts: Counter[Any]) -> str | None:
    if counts.total() < _FEWEST_SAMPLES:
        return f"is known for fewer than {_FEWEST_SAMPLES} samples"
    return "is the same for all samples" if len(counts) == 1 else None


def _numbers(cells: list[str]) -> Doubles:
    """NaN for a missing value, and infinity for any other cell that is not a plain number."""
    mark = decimal_mark(cells) or "."
    numbers = np.full(len(cells), np.nan)
    for sample, cell in enumerate(cell.replace(MINUS, "-") for cell in cells):
        if cell not in MISSING:
            numbers[sample] = float(cell.replace(mark, ".")) if re.fullmatch(number_pattern(mark), cell) else np.inf
    return numbers
