"""What is printed of a comparison: its groups and method, and its strongest findings."""

import numpy as np

from clcluster.cli.console import print_table
from clcluster.cli.job import Job
from clcluster.core.phrases import counted, listed
from clcluster.workflow import Clustering
from clcluster.workflow.comparison import FALSE_DISCOVERY_RATE
from clcluster.workflow.design import Design

_FEWEST_PRINTED, _MOST_PRINTED = 10, 30


def report_design(job: Job, design: Design, chose_reference: bool) -> None:
    sizes = np.bincount(design.subject_groups).tolist()
    reference, *others = (
        f"{name} ({counted(size, 'sample')})" for name, size in zip(design.groups, sizes, strict=True)
    )
    paired = f", paired by {design.pair}" if design.pair else ""
    job.say("Groups", f"by {design.column}, {listed(others)} against {reference}{paired}", insist=chose_reference)
    for note in design.notes:
        job.say("Samples", note, insist=True)


def report_comparison(job: Job, found: Clustering) -> None:
    if compared := found.comparison:
        design, untested = compared.design, f"; {compared.n_untested:,} more had too few cells, or no variation"
        job.say("Tests", compared.method + untested * bool(compared.n_untested))
        job.record["comparison"] = {
            "column": design.column,
            "pair": design.pair,
            "reference": design.groups[0],
            "groups": design.groups[1:],
            "notes": design.notes,
            "method": compared.method,
            "tests": len(compared.p_adjusted),
            "changed": int(compared.is_changed.sum()),
        }


def print_findings(found: Clustering) -> None:
    """All that changed, and enough of the others to show what came close."""
    if not (compared := found.comparison):
        return
    tests, groups, n_changed = compared.findings, compared.design.groups, int(compared.is_changed.sum())
    rows = []
    for n in range(min(len(tests.p), np.clip(n_changed, _FEWEST_PRINTED, _MOST_PRINTED))):
        is_share = tests.quantity[n] < compared.n_shares
        means = [
            f"{mean:.2%}" if is_share else f"{mean:.3g}" for mean in (tests.reference_mean[n], tests.group_mean[n])
        ]
        name = found.name_of(int(found.populations.labels[tests.population[n]]))
        what = [name, compared.quantities[tests.quantity[n]], groups[1 + tests.contrast[n]]]
        rows.append([*what, *means, f"{tests.effect[n]:+.2f}", f"{tests.p[n]:.2g}", f"{compared.p_adjusted[n]:.2g}"])
    changed = f"{n_changed:,} of {counted(len(tests.p), 'test')}"
    print(f"\n{changed} reach an adjusted p below {FALSE_DISCOVERY_RATE}. The strongest:")
    print_table(["population", "quantity", "group", f"in {groups[0]}", "in group", "effect", "p", "adjusted"], rows, 3)
    print("An effect is a log2 ratio of shares, or a difference of medians. comparison.csv has every test.")
