"""Which kind of cytometer recorded a table."""

import re
from collections import Counter
from typing import Literal

import numpy as np

from clcluster.io.fcs.channel_names import is_detector, is_dual_count, is_scatter, isotope, laser, pulse
from clcluster.io.names import is_time, words
from clcluster.io.table import Table

_MAKER_KEYWORDS = ("$CYT", "CYTOMETER", "CREATOR", "$SYS")
_MASS_MODELS = re.compile(r"cytof|helios|\bdvs|fluidigm|standard biotools|hyperion")
_SPECTRAL_MODELS = re.compile(
    r"aurora|northern ?lights|\bnl ?[123]000|spectro ?flo|spectral|id ?7000|fp ?7000|sp ?6800|sa ?3800"
    r"|facs ?discover|a5 ?se\b|opteon|xenith|mosaic"
)
# Conventional instruments that number their detectors by laser have at most 10 on one, and about 16 in all.
_SPECTRAL_ON_ONE_LASER = 12
_SPECTRAL_IN_ALL = 24
# Mass counts fall below zero only by a few counts of subtracted background, and fluorescence by hundreds.
_LOWEST_COUNT = -20
# A cell lacks most of a panel's markers, so 35 to 70% of mass counts are below 1. Of fluorescence, 5 to 15% are.
_FRACTION_BELOW_ONE = 0.25
_SAMPLE_EVENTS = 5000


def instrument(table: Table) -> Literal["mass", "conventional", "spectral"]:
    """The kind of cytometer: by the channels' names, else by the model in the keywords, else by the values."""
    names = table.columns
    sees_light = any(is_scatter(name) or is_detector(name) for name in names)
    has_metals = any(map(is_dual_count, names)) or any(isotope(name)[0] for name in (*names, *(table.markers or ())))
    model = words(" ".join(table.keywords.get(key, "") for key in _MAKER_KEYWORDS))
    if (has_metals and not sees_light) or _MASS_MODELS.search(model):
        return "mass"
    if _SPECTRAL_MODELS.search(model) or _has_detector_arrays(names):
        return "spectral"
    return "mass" if not sees_light and _looks_like_counts(table) else "conventional"


def _has_detector_arrays(names: list[str]) -> bool:
    lasers = {pulse(name).detector: laser(name) for name in names if laser(name)}
    counts = Counter(lasers.values())
    return len(lasers) >= _SPECTRAL_IN_ALL or max(counts.values(), default=0) >= _SPECTRAL_ON_ONE_LASER


def _looks_like_counts(table: Table) -> bool:
    """Whether the values pile up at zero and are never far below it, and are not named as areas or heights."""
    if 2 * sum(bool(pulse(name).measure) for name in table.columns) >= len(table.columns):
        return False
    sample = table.values[:: max(1, len(table.values) // _SAMPLE_EVENTS)]
    sample = sample[:, [not is_time(name) for name in table.columns]]
    sample = sample[np.isfinite(sample)]
    return bool(sample.size and np.quantile(sample, 0.01) > _LOWEST_COUNT and np.mean(sample < 1) > _FRACTION_BELOW_ONE)
