"""Names populations from a small table, and merges those that get the same name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clcluster.core.phrases import listed, split_list
from clcluster.core.types import Integers
from clcluster.io.names import fold
from clcluster.io.sheets import origin_of, read_annotations
from clcluster.io.source import naming
from clcluster.workflow.paths import file_named
from clcluster.workflow.preparation import Preparation

_LABEL_HEADINGS = ("label", "metacluster", "original cluster", "old cluster", "cluster")
_NAME_HEADINGS = ("new name", "new cluster", "name", "population", "cell type", "celltype", "annotation")


def with_names(steps: Preparation, n_centres: int, option: Any) -> Preparation:
    """A model's steps, with the names of a table, or of a dict by label. Populations that it omits stay as they are.

    A merged population has the lowest of its labels. The others stay valid as keys, so a table can be edited and
    applied again.
    """
    groups = _groups(steps, n_centres)
    unmerged = groups if steps.unmerged is None else steps.unmerged
    names = np.array([(steps.names or {}).get(group, "") for group in groups.tolist()], object)
    source, sheet = file_named(option) or (option, None)
    with naming(origin_of(source, "names")):
        rows, by_unit = _read(source, sheet, set(map(fold, names)) - {""})
        # A key names its whole population, unless a part that was merged into that has a row of its own.
        for numbers in [np.arange(len(groups))] if by_unit else [groups, unmerged]:
            for key, name in rows.items():
                names[numbers == _label(key, steps)] = name
        known = set(range(len(groups))) if by_unit else {*groups.tolist(), *unmerged.tolist()}
        if unknown := [key for key in rows if _label(key, steps) not in known]:
            raise ValueError(
                f"there is no {unknown[0]!r}; there are {f'{n_centres} units' if by_unit else _listed(steps, groups)}"
            )
    labels, label_names = _numbered(names.tolist(), unmerged)
    is_plain = steps.metaclusters is None and np.array_equal(labels, groups)
    return replace(steps, metaclusters=None if is_plain else labels, names=label_names or None, unmerged=unmerged)


def find_labels(steps: Preparation, n_centres: int, wanted: Sequence[str]) -> dict[str, int]:
    """The label of each population. An item is a label, a name, or several between commas."""
    groups = _groups(steps, n_centres)
    keys = [key for text in wanted for key in ([text] if _label(text, steps) >= 0 else split_list(text))]
    if unknown := [key for key in keys if _label(key, steps) not in groups]:
        raise ValueError(f"there is no population {unknown[0]!r}; there are {_listed(steps, groups)}")
    return {key: _label(key, steps) for key in keys}


def _groups(steps: Preparation, n_centres: int) -> Integers:
    return np.arange(n_centres) if steps.metaclusters is None else steps.metaclusters


def _listed(steps: Preparation, groups: Integers) -> str:
    names = steps.names or {}
    return listed([f"{n} ({names[n]})" if n in names else str(n) for n in np.unique(groups).tolist()])


def _label(key: str, steps: Preparation) -> int:
    """From a number or a name; else -2."""
    named = (label for label, name in (steps.names or {}).items() if fold(name) == fold(key))
    return int(key) if key.isdecimal() else next(named, -2)


def _read(source: Any, sheet: str | None, old_names: set[str]) -> tuple[dict[str, str], bool]:
    """Each key's new name, and whether the keys are units or components rather than labels."""
    if isinstance(source, Mapping) and all(isinstance(name, str) for name in source.values()):
        source = {"label": list(map(str, source)), "name": list(source.values())}
    table = read_annotations(source, lambda cell: cell.isdecimal() or fold(cell) in old_names, sheet)
    unit = table.headed("unit", "component", *["cluster"] * (table.headed("label") is not None))
    key = next(n for n in (unit, table.headed(*_LABEL_HEADINGS), table.key) if n is not None)
    others = [n for n in range(len(table.columns)) if n != key]
    if not (columns := [n for n in map(table.headed, _NAME_HEADINGS) if n in others] or others[: len(others) == 1]):
        raise ValueError("it needs the columns label and name")
    rows, spellings = dict[str, str](), dict[str, str]()
    for label, name in zip(table.columns[key], table.columns[columns[0]], strict=True):
        name = spellings.setdefault(fold(name), name)
        if label not in ("", "-1") and rows.setdefault(label, name) != name:
            raise ValueError(f"{label} is named both {rows[label]!r} and {name!r}")
    if not rows:
        raise ValueError("it names no population")
    return rows, unit is not None


def _numbered(names: list[str], unmerged: Integers) -> tuple[Integers, dict[int, str]]:
    """Each unit's label, and each label's name. A name takes its units' lowest number that is free, or a new one."""
    labels, named = unmerged.copy(), dict[int, str]()
    taken = set(unmerged[[not name for name in names]].tolist())
    members = {name: np.array([other == name for other in names]) for name in dict.fromkeys(filter(None, names))}
    for name in sorted(members, key=lambda name: -members[name].sum()):
        free = set(unmerged[members[name]].tolist()) - taken
        taken.add(label := min(free, default=max(int(unmerged.max()), *taken, 0) + 1))
        labels[members[name]], named[label] = label, name
    return labels, dict(sorted(named.items()))
