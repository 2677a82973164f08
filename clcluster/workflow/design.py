"""Which samples are compared with which: the groups, their reference, and any pairs."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from clcluster.core.phrases import counted, listed
from clcluster.core.types import Integers
from clcluster.io.names import fold, places_of, words
from clcluster.io.sheets import find_heading
from clcluster.io.source import naming
from clcluster.workflow.samples import Samples

FEWEST_SAMPLES = 2
"""In a group, or of pairs. One has no variance."""

_CONTROL = re.compile(
    r"ref|reference|controls?|ctrl|ctl|healthy|mock|vehicle|placebo|sham|dmso|pbs|baseline"
    r"|(un|non|no)(stim|stimulated|treated|infected)"
)
# These are also parts of other names, such as "pre-eclampsia" and "triple negative".
_CONTROL_ALONE = re.compile(r"hc|normal|wt|wildtype|naive|pre|before|neg|negative|none|no|false")
_SAMPLE_HEADINGS = ("sample id", "sample", "sample name")


class Contrast(NamedTuple):
    """One group against the reference. If the design is paired, the two lists of subjects run side by side."""

    group: str
    reference_subjects: list[int]
    subjects: list[int]


@dataclass(frozen=True, eq=False)
class Design:
    """A subject is the unit of a test. It is one sample, or several that are the same material in the same group."""

    column: str
    pair: str | None
    groups: list[str]
    """The reference comes first."""
    subject_groups: Integers
    subject_pairs: list[str]
    of_samples: Integers
    """Each sample's subject. One that is not compared has the number after the last."""
    contrasts: list[Contrast]
    notes: list[str]
    """What was pooled or left out."""

    @classmethod
    def of(cls, samples: Samples, sizes: Integers, column: str, pair: str | None, reference: str | None) -> Self:
        """`sizes` has each sample's clustered events. Raises ValueError if a group has too few samples."""
        column, cells = _column(samples, column, "compare")
        pair, pairs = _column(samples, pair, "pair") if pair else (None, [""] * len(cells))
        if pair == column:
            raise ValueError("`compare=` and `pair=` name the same column")
        groups = with_reference_first(list(filter(None, dict.fromkeys(cells))), reference, column)
        if len(groups) < 2:
            raise ValueError(f"`compare=` needs two groups, and {column} has {listed(groups) or 'none'}")

        lacks = {f"no {column}": [not cell for cell in cells], "no events": list(sizes == 0)}
        lacks |= {f"no {pair}": [not cell for cell in pairs]} if pair else {}
        notes = [
            f"{listed([samples.names[n] for n in np.flatnonzero(flags)])} left out, with {why}"
            for why, flags in lacks.items()
            if any(flags)
        ]
        # Files of one sample, or of one patient in one group, are not independent.
        materials = pairs if pair else _sample_ids(samples)
        keys = [
            None if is_out else key
            for is_out, *key in zip(np.any([*lacks.values()], axis=0), cells, materials, strict=True)
        ]
        subjects = list(dict.fromkeys(tuple(key) for key in keys if key))
        of_samples = np.array([subjects.index(tuple(key)) if key else len(subjects) for key in keys])
        notes += [
            f"{listed([samples.names[n] for n in np.flatnonzero(of_samples == subject)])} pooled, as one sample"
            for subject, count in Counter(of_samples.tolist()).items()
            if count > 1 and subject < len(subjects)
        ]
        members = [{material: n for n, (own, material) in enumerate(subjects) if own == group} for group in groups]
        contrasts = [
            _contrast(groups[0], members[0], *other, pair, notes) for other in zip(groups[1:], members[1:], strict=True)
        ]
        subject_groups = np.array([groups.index(group) for group, _ in subjects])
        subject_pairs = [material if pair else "" for _, material in subjects]
        return cls(column, pair, groups, subject_groups, subject_pairs, of_samples, contrasts, notes)


def _contrast(
    reference: str, firsts: dict[str, int], group: str, seconds: dict[str, int], pair: str | None, notes: list[str]
) -> Contrast:
    if pair is None:
        for name, members in (reference, firsts), (group, seconds):
            if len(members) < FEWEST_SAMPLES:
                raise ValueError(
                    f"`compare=`: the group {name} has {counted(len(members), 'sample')}, and a test needs "
                    f"{FEWEST_SAMPLES} in each; cells of one sample are not replicates"
                )
        return Contrast(group, [*firsts.values()], [*seconds.values()])
    both = [material for material in firsts if material in seconds]
    if len(both) < FEWEST_SAMPLES:
        raise ValueError(
            f"`pair=`: {reference} and {group} share {counted(len(both), 'value')} of {pair}, "
            f"and a paired test needs the samples of {FEWEST_SAMPLES}"
        )
    if single := [material for material in firsts | seconds if material not in both]:
        notes.append(f"{listed(single)} left out of {group} against {reference}, for lack of a pair")
    return Contrast(group, [firsts[material] for material in both], [seconds[material] for material in both])


def _column(samples: Samples, name: str, option: str) -> tuple[str, list[str]]:
    """Its heading and its cells. Those that differ only in case are spelt as the first."""
    if not samples.columns:
        raise ValueError(f"`{option}=` names a column of the sample sheet; give one that has it with `samples=`")
    with naming(f"`{option}=`"):
        heading = list(samples.columns)[find_heading(name, list(samples.columns))]
    spellings: dict[str, str] = {}
    return heading, [spellings.setdefault(fold(cell), cell) for cell in samples.columns[heading]]


def _sample_ids(samples: Samples) -> list[str]:
    ids = (cells for usual in _SAMPLE_HEADINGS for heading, cells in samples.columns.items() if words(heading) == usual)
    return [fold(cell) or name for cell, name in zip(next(ids, [""] * len(samples.names)), samples.names, strict=True)]


def with_reference_first(groups: list[str], reference: str | None = None, column: str = "") -> list[str]:
    """By number or name, after the reference: the one given, else one named as controls are, else the first."""
    groups = sorted(groups, key=_natural)
    if reference is None:
        first = _control(groups)
    else:
        alike = [group for group in groups if _natural(group) == _natural(reference)]  # as are 0 and 0.0
        if not (first := [groups[n] for n in places_of(reference, groups)] or alike[:1]):
            raise ValueError(f"`reference=`: {column} has no group {reference!r}; there are {listed(groups)}")
    return [*first, *(group for group in groups if group not in first)]


def _control(groups: list[str]) -> list[str]:
    """The group that is most plainly named as a control, by the words that set it apart; or none."""
    spelt = [re.sub(r"\b(non?|wild) ", r"\1", words(group)).split() or ["none"] * (group == "-") for group in groups]
    scores = []
    for own in spelt:
        apart = [word for word in own if not all(word in other for other in spelt)]
        n_plain, n_alone = (sum(bool(kind.fullmatch(word)) for word in apart) for kind in (_CONTROL, _CONTROL_ALONE))
        scores.append((n_plain + n_alone) / len(apart) + n_plain if n_plain or 0 < n_alone == len(apart) else 0)
    return [groups[scores.index(max(scores))]] if any(scores) else []


def _natural(name: str) -> list[str | float]:
    """So that day 2 comes before day 10, and 0.05 before 0.5, with either decimal mark."""
    parts = re.split(r"(\d+(?:[.,]\d+)?(?:e-\d+)?)", fold(name))
    return [float(part.replace(",", ".")) if n % 2 else part for n, part in enumerate(parts)]
