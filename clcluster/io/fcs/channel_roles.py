"""What one channel's name and marker name say that it measures."""

import re

from clcluster.io.fcs.channel_names import is_detector, is_scatter, pulse, split_heading, split_isotope
from clcluster.io.names import is_time, words

_CLOCK_WORD = re.compile(r"(t|time) ?([lm]sw|[lm]sb|lo|hi|low|high)|time\d")
_INSTRUMENT = re.compile(
    r"hdr .*|(cell|event) ?length|pulse ?width|center|offset|residual|amplitude|bc separation dist|mahalanobis dist"
    r"|event ?(#|no|num|number|count|id|index|info)?|(af|autofluorescence)( color)?( ?\d)?( [ah])?"
    # Calibration beads share their isotopes with antibodies, as in "CD62L_beads".
    r"|(?!.*\bcd\d)(.* )?(width|\d*bckg\w*|background|environ|bead ?dist\w*|eq\d?|(eq\d?)?beads?)"
)
# What analysis programs add to a file: embeddings, cluster numbers, and where each event came from.
_DERIVED = re.compile(
    r"(.* )?((bh|fit|opt|vi)?t?sne|umap|phate|trimap|pacmap|embedsom|isomap|diffusion ?map|pca|r?phenograph|flowsom"
    r"|som|x ?shift|louvain|leiden|k ?means|(meta)?cluster(s|ing)?|flowai|peacoqc)(id|[xy]|\d+)?( .*)?"
    r"|(label|population|gate|batch|sample|file)( \d+)?"
    r"|(file|sample|batch|cell|orig|original) ?(#|no|num|number|id|idx|index)"
)
_EMPTY = re.compile(r"(.* )?(empty|blank|unused)\d*( .*)?")
_NO_NAME = ("", "na", "n a", "none")
_BARCODE = re.compile(r"(.* )?(bc ?\d+|barcode ?\d*)( .*)?")
_DNA = re.compile(r"(.* )?(dna ?\d?|intercalator|iridium)( .*)?")
_VIABILITY = re.compile(
    r"(.* )?(l d|ld|live|dead|livedead|viability|viab|viadye|cisplatin|cispt|zombie|fvd|fvs\d*)( .*)?"
)
# Cytometers come with detectors named after these dyes, and such a detector may carry any antibody.
_DETECTOR_DYES = {
    "DNA": re.compile(r"(.* )?hoechst\d*( .*)?"),
    "viability": re.compile(r"(.* )?7 ?aad( .*)?|(dapi|pi|propidium iodide)( [ah])?"),
}
# What a mass channel without a marker is recorded for. The last are impurities of the gas and the sample.
_ELEMENT_ROLES = {"pd": "barcode", "ir": "DNA", "rh": "DNA", "pt": "viability", "ce": "instrument"}
_ELEMENT_ROLES |= dict.fromkeys(("ar", "kr", "sr", "sn", "i", "xe", "cs", "ba", "pb"), "no marker")


def channel_role(channel: str, marker: str, *, names_markers: bool = False) -> str | None:
    """What a cytometer's channel measures, if that is not a marker.

    In a file that `names_markers`, a detector such as "7-AAD-A" that is given none measures the dye of its name.
    """
    channel, in_heading = split_heading(channel)
    marker = marker or in_heading
    stained = names_a_stain(channel, marker)
    element, _, rest = split_isotope(channel)
    meaning = split_isotope(marker)[2] if stained else rest
    if is_time(channel) or is_time(meaning) or _CLOCK_WORD.fullmatch(words(channel)):
        return "time"
    if is_scatter(channel) or (stained and is_scatter(marker)):
        return "scatter"
    is_width = pulse(channel).measure == "width" or (stained and marker.endswith("-W"))
    if is_width or _INSTRUMENT.fullmatch(words(channel)) or _INSTRUMENT.fullmatch(meaning):
        return "instrument"
    if _DERIVED.fullmatch(meaning) and not element and not is_detector(channel):
        return "derived"
    roles = {"empty": _EMPTY, "barcode": _BARCODE, "DNA": _DNA, "viability": _VIABILITY}
    may_be_any_dye = not stained and not names_markers and pulse(channel).measure
    for role, pattern in (*roles.items(), *(() if may_be_any_dye else _DETECTOR_DYES.items())):
        if pattern.fullmatch(meaning):
            return role
    return None if meaning else _ELEMENT_ROLES.get(element)


def names_a_stain(channel: str, marker: str) -> bool:
    """Whether the marker name says more than the channel's own name, or its isotope, does."""
    if words(marker) in _NO_NAME or pulse(marker).detector == pulse(channel).detector:
        return False
    element, mass, _ = split_isotope(channel)
    return not element or split_isotope(marker)[2] not in ("", mass, element)
