"""What `network` and `sssim` print, and record in run.json."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from clcluster.cli.job import Job
from clcluster.core.phrases import counted, listed
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.panels import GeneState
from clcluster.workflow import GeneNetwork, Genes
from clcluster.workflow.comparison import FALSE_DISCOVERY_RATE
from clcluster.workflow.expression.tables import module_name
from clcluster.workflow.preparation.columns import by_reason

_CORRELATIONS = {"pearson": "Pearson's r", "spearman": "Spearman's rho", "bicor": "biweight midcorrelation"}
_MOST_FINDINGS, _SHOWN_HUBS = 5, 3


def report_measure(job: Job, settings: ScoreSettings) -> None:
    if settings.measure == "sssim":
        job.say(
            "Measure",
            "SSSim, which reads the columns as a sequence, such as a time course; "
            "for samples in no order, use 'clcluster network' with a correlation",
        )
    else:
        job.say("Measure", f"{_CORRELATIONS[settings.measure]}, {'signed' if settings.signed else 'unsigned'}")


def report_states(job: Job, genes: Genes, states: NDArray[np.uint8]) -> None:
    job.record["genes"] = Counter(genes.status_table(states)["status"].to_pylist())
    if n_incomplete := int(np.sum(np.isnan(genes.values).any(axis=1) & (states == GeneState.SCORED))):
        job.say("Missing", f"{counted(n_incomplete, 'gene')} with missing values, scored on the other samples")
    if skipped := [genes.names[gene] for gene in np.flatnonzero(states == GeneState.MISSING)]:
        job.say("Skipped", f"{counted(len(skipped), 'gene')} with missing values: {listed(skipped)}", insist=True)


def report_network(job: Job, network: GeneNetwork, threshold: float | None) -> None:
    report_measure(job, network.settings)
    report_states(job, network.genes, network.states)
    _report_edges(job, network, threshold)
    if network.modules:
        job.record["modules"] = sizes = network.modules.sizes
        found = f"{len(sizes):,}, of {listed([str(size) for size in sizes])} genes"
        n_unassigned = counted(len(network.states) - int(sizes.sum()), "gene")
        job.say(
            "Modules",
            f"{found if len(sizes) else 'none that stands out from shuffled data'}; {n_unassigned} unassigned",
        )
    _report_traits(job, network)


def _report_edges(job: Job, network: GeneNetwork, threshold: float | None) -> None:
    job.record["network"] = summary = network.summary
    rule = [f"each gene's best {network.top}"] * bool(network.top)
    rule += [] if threshold is None else [f"scores of at least {threshold:g}"]
    job.say("Edges", f"{summary['edges']:,}, from {' with '.join(rule)}")
    is_median = threshold is None and summary["edges"]
    median = f" at or above the median score of {summary['threshold']:.3f}" if is_median else ""
    by_chance = counted(int(summary["shuffled_edges_at_threshold"]), "edge")
    job.say("Shuffled", f"{by_chance}{median}, against {summary['edges_at_threshold']:,}")


def _report_traits(job: Job, network: GeneNetwork) -> None:
    if (traits := network.traits) is None or (found := network.associations) is None:
        return
    n_found = int(np.count_nonzero(found.p_adjusted < FALSE_DISCOVERY_RATE))
    job.record["traits"] = {"names": traits.names, "tests": found.p.size, "significant": n_found}
    outcome = f"{n_found:,} of {counted(found.p.size, 'test')} have an adjusted p under {FALSE_DISCOVERY_RATE}"
    job.say("Traits", f"{listed(traits.names)}; {outcome if found.p.size else 'there is no module to test or draw'}")
    if traits.left_out:
        job.say("No trait", by_reason(traits.left_out), insist=True)
    if traits.unknown_samples:
        job.say("No row", f"the table of traits lacks {listed(traits.unknown_samples)}", insist=True)
    for label, trait in np.transpose(found.ranking)[: min(n_found, _MOST_FINDINGS)].tolist():
        cell = label, trait
        figures = f"r = {found.correlations[cell]:.2f}, adjusted p = {found.p_adjusted[cell]:.1e}"
        hubs = listed(network.hubs(label, _SHOWN_HUBS))
        job.say("Found", f"{module_name(label)} with {traits.names[trait]}, {figures}; its hubs are {hubs}")
