"""What biologists know of the public tables comes out by default, and nothing does once they are shuffled."""

import numpy as np
import pytest

from clcluster.workflow import read_genes
from tests.similarity.reference import UNDEFINED_IS_EXPECTED

pytestmark = [pytest.mark.shared, UNDEFINED_IS_EXPECTED, pytest.mark.filterwarnings("ignore:gene names are duplicated")]

TABLES = [
    *("Spellman.csv", "all_aml_train.gct", "PRJNA301554.slim.GEM.log2.txt", "featureCounts.txt", "GDS5652.soft"),
    *("GSE19161_series_matrix.txt.gz", "GSE51280_series_matrix.txt.gz"),
]
HISTONES = ["YBL003C", "YDR224C", "YDR225W", "YNL030W", "YNL031C"]
# Well-known genes of late G1, from CLN2 and POL30 to SVS1. The list is model-labelled.
G1_S = (
    "YMR199W YPL256C YPR120C YGR109C YER070W YNL102W YNL262W YBR088C YDL164C YOR074C YLR103C YAR007C YNL312W YDL003W "
    "YJL074C YOL090W YDR097C YKL113C YER095W YPL153C YJL187C YDL101C YKL045W YBL035C YML027W YPL163C YOL007C YLR183C "
    "YNL289W"
)


@pytest.fixture
def read(shared):
    return lambda name, **options: read_genes(
        shared / "data/expression" / name, **{"transpose": name == "Spellman.csv" or None} | options
    )


def test_the_yeast_cell_cycle(read):
    genes = read("Spellman.csv")
    labels = dict(zip(genes.names, genes.network().labels.tolist(), strict=True))
    (histones,) = {labels[gene] for gene in HISTONES}
    g1_s = np.array([labels[gene] for gene in G1_S.split() if gene in labels])
    in_two = np.sort(np.bincount(g1_s[g1_s >= 0]))[-2:].sum()
    print(f"the histones are in M{histones}; {in_two} of {len(g1_s)} G1/S genes are in two modules")
    assert histones >= 0
    assert in_two >= 0.8 * len(g1_s) > 16
    assert genes.network("sssim").labels[[genes.names.index(gene) for gene in HISTONES]].min() >= 0


def test_a_module_tracks_the_kind_of_leukaemia_in_any_order_of_the_patients(read):
    genes = read("all_aml_train.gct")
    traits = {name: name[:3] for name in genes.samples}
    found = genes.network(traits=traits)
    best = found.tables()["traits"].to_pylist()[0]
    print(best)
    assert (best["trait"], best["p_adjusted"] < 0.001) == ("trait=AML", True)

    again = read("all_aml_train.gct", columns=list(np.random.default_rng(0).permutation(genes.samples))).network()
    np.testing.assert_array_equal(again.edges, found.edges)
    np.testing.assert_array_equal(again.labels, found.labels)


def test_rice_genes_with_missing_values_are_scored(read):
    found = read("PRJNA301554.slim.GEM.log2.txt").network()
    n_missing, has_edges = np.isnan(found.genes.values).sum(axis=1), np.isin(np.arange(1166), found.edges[:2])
    np.testing.assert_array_equal(has_edges, n_missing <= 45)
    assert has_edges[n_missing > 0].sum() == 317


@pytest.mark.parametrize("name", TABLES)
def test_only_the_counts_are_normalised_and_only_a_turned_table_looks_transposed(read, name):
    genes = read(name)
    assert bool(genes.study.choices) == (name == "featureCounts.txt")
    with pytest.raises(ValueError, match="looks transposed"):
        read_genes(read(name, counts=False).values.T)


@pytest.mark.parametrize("measure", ["pearson", "sssim"])
@pytest.mark.parametrize("name", TABLES)
def test_shuffled_tables_have_no_modules(read, name, measure):
    values, rng = read(name, counts=False).values, np.random.default_rng(0)
    n_with_modules = sum(read_genes(rng.permuted(values, axis=1)).network(measure).labels.max() >= 0 for _ in range(20))
    print(f"{n_with_modules} of 20 shuffles have a module")
    assert n_with_modules <= 1
