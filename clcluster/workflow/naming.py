"""Names populations from a small table, and merges those that get the same name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clcluster.core.phrases import listed, split_list
from clcluster.core.types import Integers
from clcluster.io.names import fold
from clcluster.io.sheets import Annotations, SheetKind, origin_of, read_annotations
from clcluster.io.source import naming
from clcluster.workflow.paths import file_named
from clcluster.workflow.preparation import Preparation

_LABEL_HEADINGS = ("label", "metacluster", "original cluster", "old cluster", "cluster")
_NAME_HEADINGS = ("new name", "new cluster", "name", "population", "cell type", "celltype", "annotation")
_HEADING_WORDS = set(" ".join([*_LABEL_HEADINGS, *_NAME_HEADINGS, "unit component id"]).split())

Identity = str | int
"""What tells populations apart: a name, or a number for one that has none."""


def with_names(steps: Preparation, n_centres: int, centre: str, option: Any) -> Preparation:
    """A model's steps, with the names of a table. `centre` is what labels.csv calls its units, components or clusters.

    A merged population has the lowest of its labels. The others stay valid as keys, so a table can be edited and
    applied again.
    """
    groups, names = _groups(steps, n_centres), steps.names or {}
    unmerged = groups if steps.unmerged is None else steps.unmerged
    source, sheet = file_named(option) or (option, None)
    with naming(origin_of(source, "names")):
        kind = SheetKind(lambda cell: _label(cell, steps) >= 0, _HEADING_WORDS, ("label", "name"))
        table = read_annotations(source, kind, sheet)
        column, by_centre = _key_column(table, centre, are_grouped=len(set(unmerged.tolist())) < n_centres)
        rows = {key: name for key, name in _rows(table, column, groups if by_centre else None).items() if name}
        targets = {_label(key, steps): name for key, name in rows.items()}
        known = set(range(n_centres)) if by_centre else {*groups.tolist(), *unmerged.tolist()}
        if unknown := [key for key in rows if _label(key, steps) not in known]:
            there_are = f"{n_centres} {centre}s" if by_centre else _listed(steps, groups)
            raise ValueError(f"there is no {unknown[0]!r}; there are {there_are}")

    def identity(name: str) -> Identity:
        """A number joins the population of that label, unless the table gives that one another."""
        if not name.isdecimal():
            return name
        stays = int(name) in groups and (by_centre or targets.get(int(name), name) == name)
        return names.get(int(name), int(name)) if stays else -1 - int(name)

    identities = np.array([names.get(group, group) for group in groups.tolist()], object)
    for key, name in sorted(targets.items(), key=lambda row: row[0] not in groups):  # parts after their wholes
        identities[key if by_centre else (groups if key in groups else unmerged) == key] = identity(name)
    labels, label_names = _numbered(identities.tolist(), unmerged)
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


def _key_column(table: Annotations, centre: str, are_grouped: bool) -> tuple[int, bool]:
    """Its position, and whether it holds single centres rather than labels."""
    label = table.headed(*_LABEL_HEADINGS)
    single = table.headed("unit", "component", *["cluster"] * (centre == "cluster"))
    if single is not None and single == label and are_grouped:
        raise ValueError("cluster may mean a label or one of the model's own clusters; head it label, or unit")
    return next(n for n in (single, label, table.key) if n is not None), single not in (None, label)


def _rows(table: Annotations, key: int, groups: Integers | None) -> dict[str, str]:
    """Each key's new name. If the keys are centres with these `groups`, a label that was changed counts first."""
    others = [n for n in range(len(table.columns)) if n != key]
    label = table.headed("label") if groups is not None else None
    named = [n for n in (*map(table.headed, _NAME_HEADINGS), label) if n in others] or others[: len(others) == 1]
    if not named:
        raise ValueError("it needs the columns label and name")
    rows, spellings = dict[str, str](), dict[str, str]()
    present = {} if groups is None else {str(n): str(group) for n, group in enumerate(groups.tolist())}
    for row, (cell, name) in enumerate(zip(table.columns[key], table.columns[named[0]], strict=True)):
        if label is not None and table.columns[label][row] not in ("", present.get(cell)):
            name = table.columns[label][row]
        name = spellings.setdefault(fold(name), name)
        if cell not in ("", "-1") and rows.setdefault(cell, name) != name:
            raise ValueError(f"{cell} is named both {rows[cell]!r} and {name!r}")
    if not any(rows.values()):
        raise ValueError("it names no population")
    return rows


def _numbered(identities: list[Identity], unmerged: Integers) -> tuple[Integers, dict[int, str]]:
    """Each centre's label, and each label's name. A population takes the lowest number that most belongs to it."""
    labels: dict[Identity, int] = {}
    for number in np.unique(unmerged).tolist():
        owners = Counter(one for one, own in zip(identities, unmerged, strict=True) if own == number)
        labels.setdefault(number if number in owners else owners.most_common(1)[0][0], number)
    unnumbered = [one for one in dict.fromkeys(identities) if one not in labels]
    labels |= {one: number for number, one in enumerate(unnumbered, int(unmerged.max()) + 1)}
    names = {label: one for one, label in labels.items() if isinstance(one, str)}
    return np.array([labels[one] for one in identities]), dict(sorted(names.items()))
