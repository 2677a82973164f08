"""Takes a cytometer's channel name apart, and says what the channel measures, going by its name and marker name."""

import re
from functools import lru_cache
from typing import NamedTuple

from clcluster.io.names import fold, is_time, words

# FlowJo writes "Comp-PE-A", "FJComp-PE-A" or "<PE-A>", which R makes "X.PE.A.". Summit writes "FL 1 Log Comp".
_COMPENSATED = re.compile(
    r"(?:fj)?comp(?:ensated)?[-_. ]+(?!\d+$)(.+)|<(.+)>|x\.(.+)\.|(.+?)[-_ .(]+comp(?:ensated)?\)?", re.IGNORECASE
)
# FlowJo writes "PE-A :: CD4", which R makes "PE.A....CD4", or "<PE-A>: CD4". cytofkit writes "PE-A<CD4>".
_WITH_MARKER = re.compile(r"(.+?)\s*(?:::|\.{4}(?!\.)|(?<=>):)\s*(.*)|(.+)<(.*)>")
_LONGEST_NAME = 300  # the two patterns above take quadratic time, and no export has longer headings
_MEASURES = {
    "area": ("a", "area", "int", "integral", "alin", "alog"),
    "height": ("h", "height", "peak", "hlin", "hlog"),
    "width": ("w", "width", "tof"),
}
_MEASURE_OF = {word: measure for measure, spellings in _MEASURES.items() for word in spellings}
_SCATTER = re.compile(
    r"(.* )?[vbury]?(fsc|ssc|bsc)\d*[ahw]?( .*)?|(fs|ss)\d*( .*)?|.*scatter.*|(.* )?light ?loss( .*)?"
)
# A laser and a detector's number on it: Cytek's "YG3", BD's "UV1 (375)", Sony's "405CH12".
_NUMBERED = re.compile(r"(uv|v|b|yg|y|r|ir|(?:\d{3} ?)?ch) ?(\d{1,2})(?: \d{3})?")
# The words of detectors' names: numbers, lasers with a number or wavelength (but B220 is a marker), and usual dyes.
_DETECTOR_WORD = re.compile(
    r"\d+|(fl|uv|yg|[uvbygr]|[vbyr]l|(\d{3})?ch|pmt|af|bb|bv|buv|cy|pc|ef|efluor|qdot|alexa)\d+(?<!b220)"
    r"|fl|af|bv|buv|cy|qdot|efluor|fitc|pe|apc|percp|ecd|amcyan|alexa|fluor|pacific|texas"
    r"|blue|green|orange|red|violet|h7|cf594"
)
# The masses of each element that a mass cytometer can see. They tell cadmium's Cd112 from the gene Cd86.
_MASSES = {
    element.lower(): range(int(lightest), int(heaviest) + 1)
    for element, lightest, heaviest in re.findall(
        r"(\w+) (\d+)-(\d+)",
        "Ar 76-80, Kr 78-86, Sr 84-88, Y 89-89, Nb 93-93, Mo 92-100, Ru 96-104, Rh 103-103, Pd 102-110, Ag 107-109, "
        "Cd 106-116, In 113-115, Sn 112-124, Sb 121-123, Te 120-130, I 127-127, Xe 124-136, Cs 133-133, Ba 130-138, "
        "La 138-139, Ce 136-142, Pr 141-141, Nd 142-150, Pm 145-147, Sm 144-154, Eu 151-153, Gd 152-160, Tb 159-159, "
        "Dy 156-164, Ho 165-165, Er 162-170, Tm 169-169, Yb 168-176, Lu 175-176, Hf 174-180, Ta 181-181, Re 185-187, "
        "Os 184-192, Ir 191-193, Pt 190-198, Au 197-197, Hg 196-204, Tl 203-205, Pb 204-208, Bi 209-209",
    )
}
_ISOTOPE = re.compile(
    r"(?<![A-Za-z0-9])(?:([A-Za-z]{1,2})-?(\d{2,3})|(\d{2,3})-?([A-Za-z]{1,2}?))(\W?[Dd][id])?(?![A-Za-z0-9])"
)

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


class Pulse(NamedTuple):
    """A name such as "FL1 INT LOG" in its parts."""

    detector: str  # in lower-case words
    measure: str  # "area", "height", "width" or ""
    scale: str  # "lin", "log" or ""


def split_heading(name: str) -> tuple[str, str]:
    """The channel and the marker in an exported heading such as "PE-A :: CD4". The marker may be ""."""
    match = _WITH_MARKER.fullmatch(name.strip()) if len(name) <= _LONGEST_NAME else None
    return (match[1] or match[3], match[2] or match[4] or "") if match else (name.strip(), "")


def is_named_compensated(name: str) -> bool:
    """Whether the name is one that analysis programs give to a compensated channel."""
    return len(name) <= _LONGEST_NAME and _COMPENSATED.fullmatch(split_heading(name)[0]) is not None


@lru_cache(maxsize=4096)
def bare_name(name: str) -> str:
    """A key that is the same for "PE-A" and for what FlowJo or R make of it: "Comp-PE-A :: CD4", "<PE-A>", "PE.A"."""
    return re.sub(r"[\W_]", "", _undecorated(name))


@lru_cache(maxsize=4096)
def pulse(name: str) -> Pulse:
    """The detector that a channel belongs to, and what the name's last words say was recorded of its pulse."""
    parts, measure, scale = words(_undecorated(name)).split(), "", ""
    while len(parts) > 1:
        last = parts[-1]
        if last in _MEASURE_OF and not measure:
            measure, scale = _MEASURE_OF[last], last[1:] if last[1:] in ("lin", "log") else scale
        elif last in ("lin", "log") and not scale:
            scale = last
        else:
            break
        parts.pop()
    return Pulse(" ".join(parts), measure, scale)


def is_scatter(name: str) -> bool:
    return _SCATTER.fullmatch(words(_undecorated(name))) is not None


def is_detector(name: str) -> bool:
    """Whether the name is only a light detector's number or usual dye, such as "FL2-H" or "PE-Cy7-A"."""
    detector, measure, scale = pulse(name)
    is_signal = measure or scale or detector.startswith("fl")  # "B7" is a marker, and "B7-A" a detector
    return bool(is_signal) and all(map(_DETECTOR_WORD.fullmatch, detector.split()))


def laser(name: str) -> str:
    """The laser of a detector that is named by its laser and its number, such as "YG3-A". Otherwise ""."""
    match = _NUMBERED.fullmatch(pulse(name).detector)
    return match[1] if match else ""


def is_dual_count(name: str) -> bool:
    """Whether the name ends in a mass cytometer's unit, as "Nd142Di" and "CD3(110:114)Dd" do."""
    return re.search(r"\d[).]?D[id]$", split_heading(name)[0]) is not None


def isotope(name: str) -> tuple[str, str, str]:
    """The element in lower case and the mass in "(Ir191)Di", "191Ir" or "CD45_Y89", or "" twice; and other words."""
    name = re.sub(r"^X(?=[\d.])", "", name)  # as R writes "142Nd" and "(Nd142)Di"
    for match in _ISOTOPE.finditer(name):
        symbol, mass = match[1] or match[4], match[2] or match[3]
        is_antigen = match[1] in ("CD", "cd") and not match[5]  # CD112 is not cadmium
        if int(mass) in _MASSES.get(symbol.lower(), ()) and not is_antigen:
            return symbol.lower(), mass, words(f"{name[: match.start()]} {name[match.end() :]}")
    return "", "", words(name)


def _undecorated(name: str) -> str:
    channel = split_heading(name)[0]
    if len(name) <= _LONGEST_NAME and (match := _COMPENSATED.fullmatch(channel)):
        channel = next(filter(None, match.groups()))
    return re.sub(r"^x(?=\d)", "", fold(channel))  # R puts an X before a leading digit


@lru_cache(maxsize=4096)  # every file of a study asks about the same channels
def channel_role(channel: str, marker: str, *, names_markers: bool = False) -> str | None:
    """What a cytometer's channel measures, if that is not a marker.

    In a file that `names_markers`, a detector such as "7-AAD-A" that is given none measures the dye of its name.
    """
    channel, in_heading = split_heading(channel)
    marker = marker or in_heading
    stained = names_a_stain(channel, marker)
    element, _, rest = isotope(channel)
    meaning = isotope(marker)[2] if stained else rest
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
    element, mass, _ = isotope(channel)
    return not element or isotope(marker)[2] not in ("", mass, element)
