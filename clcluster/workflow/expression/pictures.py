"""The pictures of a table of genes, and of its modules. Each is drawn only when it is written."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clcluster.core.files import Writer
from clcluster.core.types import Floats, Integers
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.network import Network
from clcluster.workflow.drawing import PictureWriter
from clcluster.workflow.expression.tables import module_name

if TYPE_CHECKING:
    from clcluster.workflow.expression.networks import GeneNetwork

SIMILARITY, PROFILES, TRAITS = "similarity.png", "profiles.png", "traits.png"


def of_scores(
    values: Floats,
    names: Sequence[str],
    settings: ScoreSettings,
    labels: Integers | None = None,
    network: Network | None = None,
) -> dict[str, Writer]:
    """The genes that are shown are scored anew, so no matrix is needed. `labels` are modules."""

    def draw(ax: Any) -> None:
        from clcluster.plot.genes import draw_scores
        from clcluster.plot.scores import OnDemand

        modules = None if labels is None else [None if label < 0 else module_name(label) for label in labels.tolist()]
        draw_scores(OnDemand(values, settings, network), list(names), modules, ax)

    return {SIMILARITY: PictureWriter(draw)}


def of_network(network: "GeneNetwork") -> dict[str, Writer]:
    genes, modules, traits, found = network.genes, network.modules, network.traits, network.associations
    writers = of_scores(genes.values, genes.names, network.settings, network.labels, network.edges)
    if modules is None or not len(modules.eigengenes):
        return writers
    names = [module_name(label) for label in range(len(modules.eigengenes))]

    def draw_profiles(ax: Any) -> None:
        from clcluster.plot.modules import draw_profiles

        draw_profiles(genes.values, modules, names, genes.samples, ax)

    def draw_traits(ax: Any) -> None:
        from clcluster.plot.modules import draw_traits

        assert traits is not None
        assert found is not None
        draw_traits(found.correlations, found.p_adjusted, names, traits.names, ax)

    return writers | {PROFILES: PictureWriter(draw_profiles)} | ({TRAITS: PictureWriter(draw_traits)} if traits else {})
