"""The whole job, from files to labels, tables and a model. The command is a thin face on this.

    study = workflow.read_study(["day1.fcs", "day2.fcs"])
    found = study.cluster(SOM(random_state=0), metaclusters=10)
    found.write("results")

`reading` reads each file with `clcluster.io`, passes it through `preparation`, and pools the rows as a `study`.
`clustering` fits the estimator to them, and makes labels.csv and the other tables, which `Results.write` writes.
The command takes the same `Results.files`, and writes them itself with its pictures and run.json.
`genes` and `networks` do the same for SSSim, and `models` saves and loads estimators.
"""

from clcluster.workflow.agreement import Agreement
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.genes import Genes, read_genes
from clcluster.workflow.networks import GeneNetwork
from clcluster.workflow.preparation import Preparation
from clcluster.workflow.reading import predict, read_study
from clcluster.workflow.results import Features
from clcluster.workflow.study import Study

__all__ = [
    "Agreement",
    "Clustering",
    "Features",
    "GeneNetwork",
    "Genes",
    "Preparation",
    "Study",
    "predict",
    "read_genes",
    "read_study",
]
