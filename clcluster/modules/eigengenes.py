"""The launches that relate all genes to a few profiles. Each gene's label is a row of those, or UNASSIGNED."""

from collections.abc import Iterator

import numpy as np

from clcluster.core.types import Doubles, Floats, Integers
from clcluster.modules.heuristics import ModuleHeuristics
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.panels import panels
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import BlockScorer, Pairs

UNASSIGNED = -1


def own_scores(comparison: GeneComparison, profiles: Floats, labels: Integers) -> Doubles:
    """Each gene's correlation with the profile of its label. NaN if it has no label, or the pair has no score."""
    found = np.full(len(labels), np.nan)

    def task(scorer: BlockScorer[Profiles], blocks: Iterator[Pairs]) -> None:
        session, launcher = scorer.session, scorer.rows.launcher
        for pairs in blocks:
            rows, n_rows = slice(pairs.rows.start, pairs.rows.stop), len(pairs.rows)
            columns = (labels[rows] - pairs.columns.start).astype(np.int32)
            scores, picked = scorer.score(pairs, np.nan), launcher.reals("picked scores", n_rows)
            chosen = session.write("chosen columns", columns)
            launcher.run_each("modules/pick_scores", n_rows, scores, n_rows, len(pairs.columns), chosen, picked)
            is_here = (columns >= 0) & (columns < len(pairs.columns))
            np.copyto(found[rows], session.read(picked, n_rows, scorer.dtype), where=is_here)

    comparison.against(profiles).each(task)
    return found


def weighted_sums(comparison: GeneComparison, labels: Integers, weights: Floats, n_modules: int) -> Doubles:
    """For each module, the direction of the weighted sum of its genes' profiles, as a unit vector of mean 0."""
    profiles: Profiles = comparison.scorers[0].rows
    session, launcher = profiles.session, profiles.launcher
    sums, is_member = np.zeros((n_modules, profiles.n_samples)), (labels != UNASSIGNED) & ~np.isnan(weights)
    for genes in panels(len(labels), profiles.side):
        own = slice(genes.start, genes.stop)
        if not len(members := np.flatnonzero(is_member[own])):
            continue
        members = members[labels[own][members].argsort(kind="stable")]
        modules, starts = np.unique(labels[own][members], return_index=True)
        panel, n_sums = profiles.panel(genes, "rows"), len(modules) * profiles.n_vectors
        listed = (
            launcher.write_list("members", members).buffer,
            session.write("members' weights", weights[own][members].astype(profiles.dtype)),
            launcher.write_list("modules' starts", np.r_[starts, len(members)]).buffer,
        )
        out = launcher.reals("modules' sums", len(modules) * profiles.pitch)
        launcher.run_each("modules/sum_profiles", n_sums, panel, profiles.n_vectors, *listed, n_sums, out)
        sums[modules] += session.read(out, (len(modules), profiles.pitch), profiles.dtype)[:, : profiles.n_samples]
    sums -= sums.mean(axis=1, keepdims=True)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(np.finfo(float).tiny))


def principal_axes(comparison: GeneComparison, labels: Integers, start: Doubles) -> tuple[Doubles, Doubles]:
    """Each module's first principal component, by power iteration; and each gene's correlation with its module's."""
    limits, axes = ModuleHeuristics.current(), start
    for _ in range(limits.max_power_iterations):
        axes, before = weighted_sums(comparison, labels, own_scores(comparison, axes, labels), len(axes)), axes
        if np.linalg.norm(axes - before, axis=1).max() < limits.power_tolerance:
            break
    return axes, own_scores(comparison, axes, labels)
