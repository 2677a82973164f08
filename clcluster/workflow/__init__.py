"""The whole job, from files to labels, tables and a model. The command is a thin face on this.

    study = workflow.read_study(["day1.fcs", "day2.fcs"])
    found = study.cluster(SOM(random_state=0), metaclusters=10)
    found.write("results")

docs/guides/workflow.md is the guide.
"""

from clcluster.workflow.agreement import Agreement
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.features import Features
from clcluster.workflow.genes import Genes, read_genes
from clcluster.workflow.networks import GeneNetwork
from clcluster.workflow.prediction import predict
from clcluster.workflow.preparation import Preparation
from clcluster.workflow.reading import read_study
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
