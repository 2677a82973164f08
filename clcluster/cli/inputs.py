"""From a command's files and options to the rows that a model sees, with an account of what was done to them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import typer

from clcluster import io
from clcluster.cli import channels, remote, truth
from clcluster.cli.cofactors import Cofactors
from clcluster.cli.console import counted, listed
from clcluster.cli.job import Job
from clcluster.cli.options import Labels, Reading, Source
from clcluster.cli.preparation import Preparation
from clcluster.cli.rows import InputFile, Rows
from clcluster.columns import list_columns
from clcluster.errors import warn
from clcluster.io.parquet_parts import Part, survey
from clcluster.io.raw import read_raw
from clcluster.io.reader import read_with_strays
from clcluster.io.source import STANDARD_INPUT, naming
from clcluster.io.table import Floats, LeftOut, Table

_UNEQUAL = 50  # times the deviation of the narrower columns
_SAMPLED_CELLS = 1 << 20


@dataclass(frozen=True)
class Needs:
    """What a command asks of its input, beyond the shared options."""

    steps: Preparation = field(default_factory=Preparation)
    """What is settled already, as by a saved model. The options add to it."""
    labels: Labels = field(default_factory=Labels)
    genes: bool = False
    """Whether the rows are genes, and the columns conditions."""
    log_cpm: bool = False


def load(job: Job, source: Source, needs: Needs) -> Rows:
    """Each file is read, transposed, compensated, reduced to the columns used, rid of margins, and transformed."""
    with job.timing("read"):
        loader = _Loader(source, needs, job.on_cluster)
        for path, name in zip(source.paths, _short_names(source.paths), strict=True):
            with naming(path):
                loader.add(path, name)
        rows = loader.rows(job)
    if rows.copied and rows.preparation.spillover:
        warn(
            "the labels come from an outside spillover matrix, but an FCS copy keeps the raw events and its own "
            "matrix; apply the outside one in FlowJo too"
        )
    _give_account(job, rows, loader.left_out, needs, told=bool(source.columns or needs.steps.columns))
    return rows


class _Loader:
    """The first file settles the columns and their cofactors, unless a model has. The others are matched to it."""

    def __init__(self, source: Source, needs: Needs, on_cluster: bool) -> None:
        self._source, self._needs, self._on_cluster, steps = source, needs, on_cluster, needs.steps
        self._cofactors = Cofactors.parse(source.arcsinh or ())
        outside = None if source.compensate else steps.spillover
        self._steps = replace(
            steps,
            columns=None if source.columns else steps.columns,
            transpose=steps.transpose or source.transpose,
            compensate=steps.compensate or source.compensate or bool(source.spillover),
            spillover=io.read_spillover(source.spillover) if source.spillover else outside,
            drop_margins=steps.drop_margins or source.drop_margins,
        )
        self._hints = _hints(source.reading, needs.labels.truth, self._steps.transpose)
        self._owner = "the model"
        self._expression = needs.genes or self._steps.transpose
        self._known = truth.Known(needs.labels)
        self._values: list[Floats] = []
        self._files: list[InputFile] = []
        self._titles: list[str] = []
        self.left_out: list[LeftOut] = []

    def add(self, path: Path, name: str) -> None:
        whole, parts = self._read(path)
        if self._needs.labels.write_fcs and whole.markers is None:
            raise ValueError("--write-fcs needs the events of an FCS file")
        positions = self._choose(whole, name)
        table, dropped = self._steps.apply(whole, positions, self._needs.log_cpm, self._needs.steps)
        values = remote.rows_of(parts, whole, positions, self._steps, table.values) if parts else table.values
        self._values.append(values)
        n_rows = len(values if parts else whole.values)
        self._files.append(InputFile(path, name, n_rows, whole.index, whole.index_name, dropped))

    def rows(self, job: Job) -> Rows:
        values = self._values[0] if len(self._values) == 1 else np.concatenate(self._values)
        if not len(values):
            raise ValueError("every event is saturated in some column used; choose others, or leave out --drop-margins")
        rows = Rows(values, self._titles, self._files, self._steps, self._needs.labels.write_fcs)
        return replace(rows, known=self._known.of(rows, job))

    def _read(self, path: Path) -> tuple[Table, list[Part]]:
        """For a cluster, only the first rows, and the parts that its workers will read."""
        width = self._source.reading.raw_columns
        if self._on_cluster:
            if width or self._steps.transpose:
                raise typer.BadParameter("--scheduler cannot transpose a table, or read a raw one.")
            return survey(path, self._hints)
        table = read_raw(path, width) if width else read_with_strays(path, self._expression, self._hints)
        return io.transpose(table) if self._steps.transpose else table, []

    def _choose(self, table: Table, name: str) -> list[int]:
        steps, known = self._steps, self._known.take_column(table)
        wanted = steps.columns or channels.named(table, self._source.columns or ())
        both = f"the --truth column {self._needs.labels.truth!r} cannot also be clustered on"
        if self._needs.labels.truth in table.texts.keys() & set(wanted) - set(table.columns):
            raise ValueError(both)
        width = channels.unnamed_width(table.columns, table.left_out)
        if steps.columns is None:
            positions, left_out = channels.choose(table, self._source.columns, self._expression, known)
            markers = table.markers and [table.markers[position] for position in positions]
            steps = replace(steps, columns=[table.columns[position] for position in positions], markers=markers)
            steps = replace(steps, width=width)
            self._owner = name
        else:
            expected = steps.width or channels.unnamed_width(steps.columns)
            if width and expected and width != expected and not self._source.columns:
                raise ValueError(
                    f"it has {counted(width, 'column')} without names, and {self._owner} has {expected:,}; "
                    "say which to use with --columns"
                )
            positions, left_out = channels.match(table, steps.columns, steps.markers, self._owner, name)
        if known in positions:
            raise ValueError(both)
        if not self._files:
            self._steps = replace(steps, arcsinh=steps.arcsinh or self._cofactors.of(table, positions))
            titles = table.titles  # of the whole table: a marker is ambiguous even if only one of its channels is used
            self._titles = [titles[position] for position in positions]
        said = {column for column, _ in self.left_out}  # of earlier files
        self.left_out += [one for one in (*table.left_out, *left_out) if one.name not in said]
        return positions


def _hints(reading: Reading, known: str | None, transposed: bool) -> io.Hints:
    given = {name: value for name, value in asdict(reading).items() if name != "raw_columns"}
    given["label_row" if transposed else "label_column"] = known
    try:
        return io.Hints(**given)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, or its path as typed where names repeat."""
    for place, count in Counter(map(os.path.realpath, paths)).items():
        if count > 1:
            raise typer.BadParameter(f"{Path(place).name} is given {count} times.", param_hint="INPUT")
    uses = Counter(path.name for path in paths)
    names = (
        "standard input" if path == STANDARD_INPUT else path.name if uses[path.name] == 1 else str(path)
        for path in paths
    )
    return [name.encode(errors="backslashreplace").decode() for name in names]


def _give_account(job: Job, rows: Rows, left_out: Sequence[LeftOut], needs: Needs, told: bool) -> None:
    """A choice that was made for the user is never silent, nor is a dropped row."""
    steps, n_rows = rows.preparation, sum(file.n_rows for file in rows.files)
    about = [listed([file.name if file.path == STANDARD_INPUT else str(file.path) for file in rows.files])]
    about.append(counted(n_rows, "gene" if needs.genes else "row"))
    about += [counted(len(rows.titles), "condition")] * needs.genes
    about += ["transposed"] * steps.transpose + ["log2(1 + CPM)"] * needs.log_cpm
    about += ["compensated by an outside matrix" if steps.spillover else "compensated"] * steps.compensate
    if isinstance(steps.arcsinh, list):
        about.append(f"arcsinh with cofactors {listed([f'{one:g}' if one else 'none' for one in steps.arcsinh])}")
    elif steps.arcsinh:
        about.append(f"arcsinh(x / {steps.arcsinh:g})")
    used = [t if t == name else f"{t} [{name}]" for t, name in zip(rows.titles, steps.columns or (), strict=True)]
    job.say("Input", ", ".join(about))
    job.say("Columns", listed(used), insist=not told)
    job.say("Left out", channels.by_reason(left_out), insist=not told)
    if steps.drop_margins:
        n_dropped = n_rows - len(rows.values)
        job.say("Dropped", f"{counted(n_dropped, 'saturated event')}, {n_dropped / n_rows:.1%}", insist=n_dropped > 0)
    job.record |= {
        "inputs": [{"path": file.path, "rows": file.n_rows, "dropped": file.n_dropped} for file in rows.files],
        "columns": rows.titles,
        "left_out": [{"column": column, "reason": reason} for column, reason in left_out],
    }


def warn_of_unequal_scales(rows: Rows) -> None:
    """Distances, and with them clusters, follow the widest columns."""
    n_rows, n_columns = rows.values.shape
    sample = np.array(rows.values[:: max(1, n_rows // max(1000, _SAMPLED_CELLS // n_columns))], np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
        deviations = np.nanstd(sample[:, varies], axis=0)
    if not varies.any():
        return
    narrow = np.quantile(deviations, 0.25, method="lower")
    if len(wide := np.flatnonzero(varies)[deviations > _UNEQUAL * narrow]):
        warn(
            f"the scales are very unequal, so the clusters may follow only {list_columns(wide, rows.titles)}: "
            f"deviations reach {deviations.max():.3g}, against {narrow:.3g} in others; rescale, or choose --columns"
        )
