"""Reads a study's inputs one by one, has each prepared and gated, and pools their rows."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from clcluster import io
from clcluster.core.helpers import spare_cores
from clcluster.core.threads import map_ahead
from clcluster.io.arrays import read_raw
from clcluster.io.curves import Curve
from clcluster.io.fcs.reader import is_fcs, map_fcs
from clcluster.io.fcs.stored import StoredEvents
from clcluster.io.parquet import ParquetPart, survey
from clcluster.io.reader import read_unchecked
from clcluster.io.source import STANDARD_INPUT, Source, naming, open_source
from clcluster.io.table import LeftOut, Table
from clcluster.workflow import distributed, samples
from clcluster.workflow.decoding.rows import StudyRows, as_stored, can_be_stored
from clcluster.workflow.gating.events import Events, Mask
from clcluster.workflow.gating.plan import GatePlan
from clcluster.workflow.gating.report import GateCounts, count_passing
from clcluster.workflow.gating.syntax import GateOption, gate_files
from clcluster.workflow.heuristics import WorkflowHeuristics
from clcluster.workflow.paths import file_named, files_named, with_folders_listed
from clcluster.workflow.preparation import Preparation, Prepared, Preparer, Request, other_markers
from clcluster.workflow.preparation.columns import named
from clcluster.workflow.preparation.scale import Scale
from clcluster.workflow.study import InputFile, Study, dropped_rows
from clcluster.workflow.truth import TruthFinder, TruthOption

Input = str | os.PathLike[str] | Table

_PLACING_EVENTS, _DRAWN_EVENTS = 200_000, 100_000  # of all files together, for each gate
_FEWEST_OF_A_FILE = 200
_FILES_AHEAD = 3


class Reader:
    """Serves once. The arguments are those of `read_study`, with `model` for `like` and `sheet` for `samples`."""

    def __init__(
        self,
        request: Request,
        truth: TruthOption,
        model: Any = None,
        *,
        sheet: Any = None,
        gates: Sequence[GateOption] = (),
        not_inputs: Sequence[Path] = (),
        distributed: bool = False,
        raw_columns: int | None = None,
        hints: Mapping[str, Any],
    ) -> None:
        self._request, self._model, self._sheet = request, model, sheet
        self._distributed, self._raw_columns = distributed, raw_columns
        self._preparer, self._truth = Preparer(request, model), TruthFinder(truth)
        self._descriptions = [*files_named([sheet, request.panel]), *gate_files(gates), *not_inputs]
        self._not_inputs = [*self._descriptions, *files_named([truth])]
        is_column = isinstance(sheet, str) and not file_named(sheet)
        self._sample_column = samples.SampleColumn(sheet) if is_column else None

        steps = self._preparer.steps
        self._gates = GatePlan((steps and steps.gates) or (), gates)
        self._preparer.steps = steps and replace(steps, gates=self._gates.inherited or None)
        if distributed and (raw_columns or self._preparer.transposes):
            raise ValueError("`distributed=True` cannot transpose a table, or read a raw one")
        if distributed and (self._gates or is_column):
            raise ValueError("`distributed=True` cannot gate, or take the samples from a column")
        kept_as_typed = {"label_row" if self._preparer.transposes else "label_column": self._truth.name}
        self._hints = io.Hints(**{**kept_as_typed, **hints})

        self._values: list[Any] = []
        self._other_values: list[Any] = []
        self._files: list[InputFile] = []
        self._titles: list[str] = []
        self._curves: list[Curve | None] = []
        self._left_out: list[LeftOut] = []
        self._choices: list[str] = []
        self._gate_counts: list[GateCounts] = []
        self._came_transformed = self._on_device = False
        self._piped: dict[Path, Table] = {}

    def read(self, inputs: Input | Iterable[Input]) -> Study:
        given = [inputs] if isinstance(inputs, str | os.PathLike | Table) else list(inputs)
        if hasattr(inputs, "shape") or not all(isinstance(one, str | os.PathLike | Table) for one in given):
            raise TypeError("The inputs must be paths or Tables. An estimator takes an array or a DataFrame itself.")
        if not (paths := [one if isinstance(one, Table) else Path(one) for one in given]):
            raise ValueError("there is no input")
        sources = paths if self._distributed or self._request.genes else with_folders_listed(paths, self._not_inputs)
        names = short_names(sources)
        described = samples.Samples(names, {})
        if self._sheet is not None and not self._sample_column:  # before the long work
            described = samples.from_sheet(
                self._sheet, names, [None if isinstance(one, Table) else one for one in sources]
            )
        by_sample = self._request.is_described or len(sources) > 1 or sources != paths or bool(self._gates)
        is_plain = not (self._distributed or self._raw_columns or self._request.genes or self._preparer.transposes)
        self._on_device = is_plain and _are_large_fcs_files(sources)

        if self._gates.needs_samples:
            each = [self._sample(source, name, len(sources)) for source, name in zip(sources, names, strict=True)]
            self._gates.place_ready_gates(each)
        origins, n_threads = list(map(_origin, sources, names)), min(spare_cores(), _FILES_AHEAD) * self._on_device
        tables = map_ahead(lambda each: self._opened(*each), zip(sources, origins, strict=True), n_threads)
        for source, name, origin, (table, parts) in zip(sources, names, origins, tables, strict=True):
            with naming(origin):
                self._add(source, name, table, parts, len(sources), by_sample)

        values = _pooled(self._values, origins)
        self._require_rows(len(values))
        other_values = _pooled(self._other_values or [np.empty((len(values), 0), values.dtype)], origins)
        if isinstance(values, StudyRows):
            values, other_values = self._loaded(values, other_values, any(isinstance(one, Table) for one in sources))
        steps = self._settled_steps(values)
        others = steps.others if self._other_values else None
        return Study(
            rows=values,
            titles=self._titles,
            files=self._files,
            preparation=steps,
            left_out=self._left_out,
            choices=self._choices,
            truth=self._truth.labels(self._files, dropped_rows(self._files)),
            hints=self._hints,
            like=self._model,
            samples=self._sample_column.samples() if self._sample_column else described,
            is_by_sample=by_sample,
            other_rows=other_values,
            other_titles=others.titles if others else [],
            curves=self._curves if self._model is None else steps.curves + (others.curves if others else []),
            gate_counts=self._gate_counts,
            descriptions=self._descriptions,
        )

    def _loaded(self, rows: StudyRows, others: Any, has_tables: bool) -> tuple[Any, Any]:
        """Both stay encoded, or both become arrays. A caller may yet change the values of a Table that was given."""
        assert self._preparer.steps is not None
        has_others = isinstance(others, StudyRows)
        if rows.suits_device:
            rows.load(self._titles, self._preparer.steps.allow_missing)
            if not has_tables and (not has_others or others.suits_device):
                return rows, others
        return rows.as_array(), others.as_array() if has_others else others

    def _sample(self, source: Path | Table, name: str, n_files: int) -> tuple[Path | str, Events]:
        """Some of a file's events. The file is read again later, since the whole study may not fit in memory."""
        with naming(origin := _origin(source, name)):
            table, _ = self._table(source)
            if isinstance(source, Path) and not source.is_file():
                self._piped[source] = table
            events = Preparer(self._request, self._model).sample_events(table, name)
        n_taken = min(len(events), max(_PLACING_EVENTS // n_files, _FEWEST_OF_A_FILE))
        return origin, events.take_rows(np.arange(n_taken) * len(events) // max(n_taken, 1))

    def _opened(self, source: Path | Table, origin: Path | str) -> tuple[Table, list[ParquetPart]]:
        with naming(origin):
            table, parts = self._table(source)
            if isinstance(table.values, StoredEvents):
                _ = table.values.sample  # which it keeps
        return table, parts

    def _add(
        self, source: Path | Table, name: str, table: Table, parts: list[ParquetPart], n_files: int, with_others: bool
    ) -> None:
        table = self._preparer.oriented(table)
        known = self._truth.take_column(table)
        is_clustered = f"the `truth=` column {self._truth.name!r} cannot also be clustered on"
        steps = self._preparer.steps
        wanted = named(table, self._request.columns or ()) or (steps.columns if steps else ())
        if self._truth.name in table.texts.keys() & set(wanted) - set(table.columns):
            raise ValueError(is_clustered)
        if self._sample_column:
            self._sample_column.take(table)
        n_drawn = max(_DRAWN_EVENTS // n_files, _FEWEST_OF_A_FILE)
        gate = partial(self._gate, _origin(source, name), n_drawn) if self._gates else None
        prepared = self._preparer.prepare(table, name, known, is_whole=not parts, gate=gate)
        if known in prepared.recipe.positions:
            raise ValueError(is_clustered)

        head = prepared.table.values
        self._values.append(values := distributed.rows_of(parts, table, prepared.recipe, head) if parts else head)
        curves = prepared.recipe.curves + (self._add_others(prepared, known, table, parts) if with_others else [])
        self._curves = [old or new for old, new in zip(self._curves or curves, curves, strict=True)]
        path, n_rows = None if isinstance(source, Table) else source, len(values if parts else table.values)
        dropped = prepared.dropped, prepared.summaries, prepared.n_saturated
        self._files.append(InputFile(path, name, n_rows, table.index, table.index_name, *dropped))
        self._note(prepared, name)

    def _gate(self, name: Path | str, n_drawn: int, events: Events) -> Mask:
        self._came_transformed = events.came_transformed
        return count_passing(self._gates.gates_for(name, events), events, self._gate_counts, n_drawn)

    def _add_others(
        self, prepared: Prepared, known: int | None, head: Table, parts: list[ParquetPart]
    ) -> list[Curve | None]:
        """Keep the file's markers that are not clustered on. Returns each one's transform."""
        steps = self._preparer.steps
        assert steps is not None
        others = steps.others or other_markers.settle(
            prepared, steps, self._request, self._preparer.panel_markers, known
        )
        self._preparer.steps = replace(steps, others=others)
        if not others.columns:
            return []
        recipe, positions = other_markers.recipe_for(others, prepared)
        if isinstance(self._values[-1], StudyRows):
            self._other_values.append(StudyRows.of(prepared.events.named, recipe, prepared.dropped, positions))
        else:
            values = self._values[-1][:, :0]
            if recipe.positions:
                values = recipe.transformed(prepared.events.compensated, prepared.dropped).values
                values = distributed.rows_of(parts, head, recipe, values) if parts else values
            self._other_values.append(other_markers.with_gaps(values, positions))
        curves = iter(recipe.curves)
        return [None if position is None else next(curves) for position in positions]

    def _note(self, prepared: Prepared, name: str) -> None:
        """What has not been said of earlier files."""
        self._titles = self._titles or prepared.titles
        said = {column for column, _ in self._left_out}
        self._left_out += [one for one in prepared.left_out if one.name not in said]
        self._choices += [
            choice if len(self._files) == 1 else f"{name} is {choice}"
            for choice in prepared.choices
            if choice not in self._choices
        ]

    def _require_rows(self, n_rows: int) -> None:
        for counts in self._gate_counts:
            if not sum(counts.kept):
                raise ValueError(
                    f"the gate {counts.gate.name!r} keeps none of the {sum(counts.reached):,} events that reach it; "
                    "a gate's numbers are in the file's own units, before arcsinh or logicle"
                )
        if not n_rows:
            raise ValueError(
                "every event is saturated in some column used; choose others, or leave out `drop_margins=True`"
            )

    def _settled_steps(self, values: Any) -> Preparation:
        steps = self._preparer.steps
        assert steps is not None
        if (len(self._files) > 1 or self._distributed) and self._model is None:
            steps = replace(steps, scale=Scale.of(values))
        if self._gates:
            steps = replace(steps, gates=self._gates.repeatable(), gated_transformed=self._came_transformed)
        return steps if steps.others and steps.others.columns else replace(steps, others=None)

    def _table(self, source: Path | Table) -> tuple[Table, list[ParquetPart]]:
        """For a cluster, only the first rows, and the parts that its workers will read."""
        if isinstance(source, Table):
            return as_stored(source) if self._on_device else source, []
        if source in self._piped:
            return self._piped.pop(source), []
        if self._distributed:
            return survey(source, self._hints)
        if self._raw_columns:
            return read_raw(source, self._raw_columns), []
        if self._on_device:
            return map_fcs(open_source(source), self._hints), []
        return read_unchecked(source, self._request.genes or self._preparer.transposes, self._hints), []


def _origin(source: Path | Table, name: str) -> Path | str:
    """An input's path, or the name of one that has none."""
    return name if isinstance(source, Table) else source


def _are_large_fcs_files(sources: Sequence[Path | Table]) -> bool:
    """A file that cannot be opened is none, and is refused in its turn. A pipe cannot be looked into beforehand."""
    with suppress(OSError, ValueError):
        if all(can_be_stored(one) if isinstance(one, Table) else one.is_file() for one in sources):
            n_bytes = sum(one.values.nbytes if isinstance(one, Table) else one.stat().st_size for one in sources)
            files = (Source("", one) for one in sources if isinstance(one, Path))
            return n_bytes >= WorkflowHeuristics.current().device_min_bytes and all(map(is_fcs, files))
    return False


def _pooled(parts: list[Any], origins: Sequence[Path | str]) -> Any:
    """The parts are let go, so that they do not stay beside the next array that is pooled."""
    if isinstance(parts[0], StudyRows):
        return StudyRows.pooled(parts, origins)
    whole, parts[:] = parts[0] if len(parts) == 1 else np.concatenate(parts), [None] * len(parts)
    return whole


def short_names(sources: Sequence[Path | Table]) -> list[str]:
    """Each file's name, or its path as typed where names repeat. A file that is given twice is refused."""
    paths = [source for source in sources if isinstance(source, Path)]
    for place, count in Counter(map(os.path.realpath, paths)).items():
        if count > 1:
            raise ValueError(f"{Path(place).name} is given {count} times")
    uses = Counter(path.name for path in paths)

    def short(path: Path) -> str:
        name = "standard input" if path == STANDARD_INPUT else path.name if uses[path.name] == 1 else str(path)
        return name.encode(errors="backslashreplace").decode()

    return [short(one) if isinstance(one, Path) else f"table {number}" for number, one in enumerate(sources, 1)]
