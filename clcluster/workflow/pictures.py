"""The pictures of a `Clustering`: which of them apply, and what each draws. Only drawing imports matplotlib."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

import clcluster
from clcluster.core.phrases import counted
from clcluster.core.types import Floats, Integers
from clcluster.workflow import distributed
from clcluster.workflow.comparison import FALSE_DISCOVERY_RATE, GroupComparison

if TYPE_CHECKING:
    from clcluster.plot.inputs import Clusters
    from clcluster.workflow.clustering import Clustering

_MOST_SHARES, _MOST_CHANGES, _MOST_FACETS, _MOST_STARS = 48, 12, 16, 900
_FIRST_ASKED = 4


class ClusterPictures:
    """Each picture is the method of its name, which takes the matplotlib Axes `ax`, or None for new ones."""

    def __init__(self, found: "Clustering", axes: Sequence[str] = ()) -> None:
        self._found, self._study, self._model = found, found.study, found.model
        self._axes = found.study.find_axes(axes)

    def drawings(self) -> dict[str, Callable[..., Any]]:
        """Those that apply."""
        found, compared = self._found, self._found.comparison
        has_umap, is_map = "umap2" in found.columns, found.is_fit and hasattr(self._model, "codebook_")
        applies = {
            self.umap: has_umap,
            self.umap_groups: has_umap and 1 < len(self._groups[0]) <= _MOST_FACETS,
            self.scatter: True,
            self.heatmap: True,
            self.criterion: found.is_fit and hasattr(self._model, "scores_"),
            self.umatrix: is_map,
            self.planes: is_map,
            self.tree: is_map and len(self._model.codebook_) <= _MOST_STARS,
            self.metaclusters: found.curve,
            self.gates: self._study.gate_counts,
            self.shares: compared,
            self.effects: compared and len(compared.quantities) > 1,
            self.changes: compared and (compared.findings.quantity > 0).any(),
        }
        return {draw.__name__: draw for draw, is_wanted in applies.items() if is_wanted}

    def umap(self, ax: Any) -> Any:
        from clcluster.plot.islands import draw_embedding

        populations = self._found.populations
        medians = populations.medians[np.argsort(populations.labels < 0, kind="stable")]  # the unassigned come last
        with self._found.on_own_device():
            return draw_embedding(self._places, self._clusters, medians, self._study.titles, ax)

    def umap_groups(self, ax: Any) -> Any:
        from clcluster.plot.facets import draw_facets

        names, of_samples = self._groups
        with self._found.on_own_device():
            return draw_facets(self._places, of_samples[self._study.sample_numbers], names, ax)

    def scatter(self, ax: Any) -> Any:
        study, labels = self._study, self._found.columns["label"]
        values, titles, features = study.rows, study.titles, self._axes or None
        model = None if hasattr(self._model, "codebook_") else self._model  # a map's many units would cover the rows
        if max(self._axes, default=0) >= len(titles):  # the model knows nothing of such a marker
            values = study.marker_columns(self._axes)
            titles, features, model = (
                [study.markers[marker] for marker in self._axes],
                list(range(len(self._axes))),
                None,
            )
        if study.on_dask:
            values, labels = distributed.sample_rows(values, labels)
        clusters = self._named(labels) if study.on_dask else self._clusters
        with self._found.on_own_device():
            return clcluster.plot.scatter(values, model, labels=clusters, features=features, names=titles, ax=ax)

    def heatmap(self, ax: Any) -> Any:
        from clcluster.plot.medians import draw_populations

        study, populations = self._study, self._found.populations
        values = distributed.sample_rows(study.rows, self._found.columns["label"])[0] if study.on_dask else study.rows
        return draw_populations(values, study.titles, populations, self._named(populations.labels), ax)

    def criterion(self, ax: Any) -> Any:
        return clcluster.plot.criterion(self._model, ax=ax)

    def umatrix(self, ax: Any) -> Any:
        return clcluster.plot.umatrix(self._model, self._unit_groups, ax=ax)

    def planes(self, ax: Any) -> Any:
        return clcluster.plot.component_planes(self._model, names=self._study.titles, ax=ax)

    def tree(self, ax: Any) -> Any:
        return clcluster.plot.spanning_tree(self._model, self._unit_groups, names=self._study.titles, ax=ax)

    def metaclusters(self, ax: Any) -> Any:
        from clcluster.plot.curves import draw_metacluster_curve

        curve = self._found.curve
        assert curve
        return draw_metacluster_curve(curve.unexplained, curve.chosen, ax)

    def gates(self, ax: Any) -> Any:
        from clcluster.plot.gates import GatePanel, draw_gates

        panels = []
        for counts in self._study.gate_counts:
            panel = GatePanel(counts.gate.name, sum(counts.reached), sum(counts.kept))
            if shape := counts.shape:
                panel = panel._replace(
                    axes=[axis.title for axis in shape.axes[:2]],
                    cofactors=counts.cofactors[:2],
                    points=np.vstack(counts.points)[:, :2],
                    are_kept=np.concatenate(counts.are_kept),
                    holds=shape.holds if len(shape.axes) <= 2 else None,
                )
            panels.append(panel)
        return draw_gates(panels, ax)

    def shares(self, ax: Any) -> Any:
        """If the populations are too many, those with the lowest p-values."""
        tests = self._compared.findings
        shown = sorted(list(dict.fromkeys(tests.population[tests.quantity == 0].tolist()))[:_MOST_SHARES])
        return self._by_group([(population, 0) for population in shown], "Each population's share of a sample", ax)

    def changes(self, ax: Any) -> Any:
        """A threshold was asked for because a response is expected there, so its best results come first."""
        tests, n_shares = self._compared.findings, self._compared.n_shares
        pairs = dict.fromkeys(zip(tests.population.tolist(), tests.quantity.tolist(), strict=True))
        asked = [(population, quantity) for population, quantity in pairs if 0 < quantity < n_shares][:_FIRST_ASKED]
        shown = (asked + [pair for pair in pairs if pair[1] and pair not in asked])[:_MOST_CHANGES]
        return self._by_group(shown, "The markers with the lowest p-values", ax)

    def effects(self, ax: Any) -> Any:
        from clcluster.plot.groups import draw_effects

        compared, labels = self._compared, self._found.populations.labels
        tests, (reference, *groups) = compared.findings, compared.design.groups
        shape = (len(labels), len(groups), len(compared.quantities))
        effects, changed = np.full(shape, np.nan), np.zeros(shape, bool)
        effects[tests.population, tests.contrast, tests.quantity] = tests.effect
        changed[tests.population, tests.contrast, tests.quantity] = compared.is_changed
        names = [self._found.name_of(label) for label in labels.tolist()]
        rows = names if len(groups) == 1 else [f"{name}: {group}" for name in names for group in groups]
        note = f"{groups[0] if len(groups) == 1 else 'Each group'} against {reference}; "
        note += f"a dot marks an adjusted p below {FALSE_DISCOVERY_RATE}"
        return draw_effects(
            effects.reshape(len(rows), -1),
            changed.reshape(len(rows), -1),
            rows,
            compared.quantities,
            compared.n_shares,
            note,
            ax,
        )

    def _by_group(self, shown: list[tuple[int, int]], note: str, ax: Any) -> Any:
        from clcluster.plot.groups import GroupPanel, draw_groups

        compared, panels = self._compared, list[GroupPanel]()
        tests, design = compared.findings, compared.design
        for population, quantity in shown:
            lowest = compared.p_adjusted[(tests.population == population) & (tests.quantity == quantity)].min()
            label = int(self._found.populations.labels[population])
            name = self._found.names.get(label, f"label {label}")
            title = f"{name}: {compared.quantities[quantity]}" if quantity else name
            values = compared.values[:, population, quantity]
            panels.append(
                GroupPanel(title, values, quantity < compared.n_shares, lowest, lowest < FALSE_DISCOVERY_RATE)
            )
        note += f". Each of the {counted(len(design.subject_groups), 'sample')} is a point, and a bar is their mean"
        return draw_groups(panels, design.groups, design.subject_groups, design.subject_pairs, note, ax)

    def _named(self, labels: Integers) -> "Clusters":
        from clcluster.plot.inputs import Clusters

        clusters = Clusters.of(labels, len(labels))
        names = {str(label): name for label, name in self._found.names.items()}
        return replace(clusters, names=[names.get(number, number) for number in clusters.names])

    @cached_property
    def _clusters(self) -> "Clusters":
        """As `_named` gives them for all rows, without counting those again."""
        populations = self._found.populations
        clusters = self._named(populations.labels)
        codes = np.zeros(int(populations.labels[-1]) + 2, np.min_scalar_type(-len(clusters.names) - 1))
        codes[populations.labels] = clusters.codes  # the label -1 takes the last place
        sizes = populations.sizes[np.argsort(clusters.codes)]
        return replace(clusters, codes=codes[self._found.columns["label"]], sizes=sizes)

    @property
    def _compared(self) -> GroupComparison:
        assert self._found.comparison
        return self._found.comparison

    @property
    def _unit_groups(self) -> "Clusters | None":
        return None if self._found.groups is None else self._named(self._found.groups)

    @cached_property
    def _places(self) -> Floats:
        return np.column_stack([self._found.columns["umap1"], self._found.columns["umap2"]])

    @property
    def _groups(self) -> tuple[list[str], Integers]:
        """The groups that are compared, or else the samples; and each sample's, or -1."""
        if self._found.comparison is None:
            return self._study.samples.names, np.arange(len(self._study.samples.names))
        design = self._found.comparison.design
        return design.groups, np.append(design.subject_groups, -1)[design.of_samples]
