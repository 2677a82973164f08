"""Gates from a Gating-ML 2.0 file or a FlowJo workspace.

FlowKit reads them, and they are translated into regions. So a model repeats them without FlowKit or the file, and
keeps nothing else of a workspace, whose keywords may name patients.
"""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from clcluster.core.extras import import_extra
from clcluster.core.phrases import listed
from clcluster.io.fcs.channel_names import is_named_compensated
from clcluster.io.names import fold
from clcluster.io.source import naming
from clcluster.workflow.gating.events import KNOTS, Axis
from clcluster.workflow.gating.regions import Box, Combination, Ellipsoid, Gate, Polygon, Region
from clcluster.workflow.paths import closest, path_parts

Node = tuple[str, ...]
"""A population's path: "root", its ancestors, and its name."""


class _Sample(NamedTuple):
    """One of a workspace's. In Gating-ML, one without a name stands for every file."""

    name: str | None
    path: str
    strategy: Any


class GateFile:
    """The gates that lead to one `population`: a name, or the end of a path such as "Singlets/Live"."""

    def __init__(self, path: Path, population: str | None) -> None:
        self._path, self._population = path, population
        with naming(path):
            self._samples = _read(path)

    def gates(self, file: Path, recorded_name: str) -> list[Gate]:
        """For the file at this path, whose $FIL is `recorded_name`."""
        with naming(self._path):
            return _Translator(self._sample(file, recorded_name).strategy).chain(self._population)

    def _sample(self, file: Path, recorded_name: str) -> _Sample:
        """By its path, else by the name that FlowJo shows."""
        paths = {n: one.path for n, one in enumerate(self._samples) if path_parts(one.path)[0] == fold(file.name)}
        found = closest(os.path.abspath(file), paths)
        for name in (file.name, recorded_name):
            found = found or [
                n for n, one in enumerate(self._samples) if one.name is None or fold(one.name) == fold(name)
            ]
        if len(found) > 1:
            raise ValueError(f"the workspace has {len(found)} samples {file.name!r}; keep the files in its folders")
        if not found:
            names = [one.name or "" for one in self._samples]
            raise ValueError(f"the workspace has no sample {file.name!r}; there are {listed(names)}")
        return self._samples[found[0]]


def _read(path: Path) -> list[_Sample]:
    flowkit = import_extra("flowkit", "gating", "a file of gates")
    from lxml import etree

    try:
        root = etree.fromstring(content := path.read_bytes())
        if "flowJoVersion" not in root.attrib:
            return [_Sample(None, "", flowkit.parse_gating_xml(io.BytesIO(content)))]
        # Of samples with one name, as are the wells of two plates, FlowKit would keep only the last.
        nodes = root.findall("SampleList/Sample/SampleNode")
        names = [node.attrib["name"] for node in nodes]
        for number, node in enumerate(nodes):
            node.set("name", str(number))
        samples = flowkit.parse_wsp(io.BytesIO(etree.tostring(root)))["samples"]
    except Exception as error:  # FlowKit and lxml raise nearly any kind for what they do not expect
        raise ValueError(f"it cannot be read as Gating-ML 2.0 or a workspace of FlowJo 10 ({error})") from None
    return [
        _Sample(names[int(n)], unquote(one["sample_uri"] or ""), one["gating_strategy"]) for n, one in samples.items()
    ]


class _Translator:
    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self._nodes: list[Node] = [(*ancestors, name) for name, ancestors in strategy.get_gate_ids()]

    def chain(self, population: str | None) -> list[Gate]:
        return [Gate(node[-1], self._region(node)) for node in self._lineage(self._find(population))]

    def _find(self, population: str | None) -> Node:
        """Without a name, the last population, if the gates do not branch."""
        paths = {"/".join(node[1:]): node for node in self._nodes if not self._is_quadrant_gate(node)}
        if population is None:
            found = [
                node
                for node in paths.values()
                if all(other[: len(node)] != node for other in self._nodes if other != node)
            ]
        else:
            found = [node for path, node in paths.items() if fold(f"/{path}").endswith(fold(f"/{population}"))]
        if len(found) != 1:
            fault = "say which population to keep" if population is None else f"{population!r} is not one population"
            raise ValueError(
                f"{fault}; add :NAME or :PATH, with one of {listed(list(paths)) or 'none: it has no gates'}"
            )
        return found[0]

    def _lineage(self, node: Node) -> list[Node]:
        """In FlowKit's tree, a quadrant's parent is the gate that holds all four, which keeps every event."""
        return [node[:end] for end in range(2, len(node) + 1) if not self._is_quadrant_gate(node[:end])]

    def _gate(self, node: Node) -> Any:
        """For a quadrant, the gate that it is part of."""
        parent = self._gate(node[:-1]) if len(node) > 2 else None
        is_quadrant = node[-1] in getattr(parent, "quadrants", ()) and parent.gate_name == node[-2]  # type: ignore[union-attr]
        return parent if is_quadrant else self._strategy.get_gate(node[-1], node[:-1])

    def _is_quadrant_gate(self, node: Node) -> bool:
        return hasattr(gate := self._gate(node), "quadrants") and gate.gate_name == node[-1]

    def _region(self, node: Node) -> Region:
        gate = self._gate(node)
        region: Region
        if gate.gate_type == "BooleanGate":
            parts = [self._referred(reference) for reference in gate.gate_refs]
            return Combination({"and": "all", "or": "any", "not": "none"}[gate.type], parts)  # type: ignore[arg-type]
        if gate.gate_type == "QuadrantGate":
            quadrant = gate.quadrants[node[-1]]
            dividers = [divider for divider in gate.dimensions if divider.id in quadrant.divider_refs]
            return self._box(dividers, [quadrant.get_divider_range(divider.id) for divider in dividers])
        if gate.gate_type == "RectangleGate":
            ranges = [(getattr(one, "min", None), getattr(one, "max", None)) for one in gate.dimensions]
            region = self._box(gate.dimensions, ranges)
        elif gate.gate_type == "PolygonGate":
            region = Polygon(self._axes(gate.dimensions), np.array(gate.vertices, np.float64))
        else:
            covariance = gate.distance_square * np.array(gate.covariance_matrix, np.float64)
            region = Ellipsoid(self._axes(gate.dimensions), np.array(gate.coordinates, np.float64), covariance)
        return Combination("none", [region]) if getattr(gate, "use_complement", False) else region

    def _referred(self, reference: dict[str, Any]) -> Region:
        regions = [self._region(node) for node in self._lineage((*reference["path"], reference["ref"]))]
        whole = Combination("all", regions)
        return Combination("none", [whole]) if reference["complement"] else whole

    def _box(self, dimensions: list[Any], ranges: list[tuple[float | None, float | None]]) -> Box:
        lows = [-np.inf if low is None else float(low) for low, _ in ranges]
        return Box(self._axes(dimensions), lows, [np.inf if high is None else float(high) for _, high in ranges])

    def _axes(self, dimensions: list[Any]) -> list[Axis]:
        axes, transforms = [], self._strategy.transformations
        for dimension in dimensions:
            scale, matrix = None, dimension.compensation_ref
            if dimension.transformation_ref is not None:
                with np.errstate(all="ignore"):  # a logarithm has no place for negative values
                    scale = np.array(transforms[dimension.transformation_ref].apply(KNOTS[:, None].copy())).ravel()
            if hasattr(dimension, "ratio_ref"):
                ratio = transforms[dimension.ratio_ref]
                above, below = (self._axis(channel, matrix) for channel in ratio.dimensions)
                over = (below, ratio.param_a, ratio.param_b, ratio.param_c)
                axes.append(replace(above, scale=scale, over=over))
            else:
                axes.append(replace(self._axis(getattr(dimension, "dimension_ref", dimension.id), matrix), scale=scale))
        return axes

    def _axis(self, channel: str, matrix_name: str | None) -> Axis:
        """A matrix's dye may be called by its own name, or by its detector's."""
        if matrix_name in (None, "uncompensated", "FCS"):
            return Axis(channel, "own" if matrix_name == "FCS" or is_named_compensated(channel) else "none")
        matrix = self._strategy.comp_matrices[matrix_name]
        for names in (getattr(matrix, "fluorochromes", []), matrix.detectors[: len(matrix.matrix)]):
            if channel in names:
                weights = np.linalg.pinv(matrix.matrix)[:, dye := names.index(channel)]
                return Axis(matrix.detectors[dye], (list(matrix.detectors), weights))
        return Axis(channel, "none")
