"""The whole job, from files to labels, tables and a model. The command is a thin face on this.

    study = workflow.read_study("tubes", samples="samples.csv", gate=["singlets", "live"])
    found = study.cluster(SOM(random_state=0), metaclusters=10).with_comparison("group")
    found.write("results", plot=True)

`reading` reads each file with `clcluster.io`, passes it through `preparation` and `gating`, and pools the rows as a
`study` of `samples`. For large FCS files, `decoding` does that work on the device.
`clustering` fits the estimator to them. `grouping` and `naming` make populations of its centres,
`measures` sums those up by sample, and `comparison` tests them between the groups of a `design`.
`population_tables`, `pictures`, `fcs_copies` and `annotated` make the files, which `Results.write` writes.
The command takes the same `Results.files`, and writes them itself with run.json.
`expression` does the same for tables of genes, and `models` saves and loads estimators.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clcluster.workflow.agreement import Agreement
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.gating.regions import Gate
from clcluster.workflow.preparation import Preparation
from clcluster.workflow.reading import predict, read_study
from clcluster.workflow.results import Features
from clcluster.workflow.study import Study

if TYPE_CHECKING:
    from clcluster.workflow.expression.genes import Genes, read_genes
    from clcluster.workflow.expression.networks import GeneNetwork

__all__ = [
    "Agreement",
    "Clustering",
    "Features",
    "Gate",
    "GeneNetwork",
    "Genes",
    "Preparation",
    "Study",
    "predict",
    "read_genes",
    "read_study",
]

_OF_GENES = {"Genes": "genes", "read_genes": "genes", "GeneNetwork": "networks"}  # loaded on first use


def __getattr__(name: str) -> Any:
    if name not in _OF_GENES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.expression.{_OF_GENES[name]}"), name)
