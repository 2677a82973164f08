"""What a column's name says that it holds."""

import re
import unicodedata

_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|uid|uuid|idx)|id .*|index|unnamed 0|no|nr|#|barcode|name|gene|probe|symbol"
    r"|(row|event|cell|sample|subject|patient|record|obs)( ?(#|id|no|nr|num|number|index|names?))?"
)
_GENE_IDENTIFIER = re.compile(r"geneid|entrez( ?gene)?(id)?")
_LABEL = re.compile(
    r"((true|manual) ?)?(gate|label|class|cluster|metacluster|component|population|cell ?type)s?"
    r"|target|truth|group|category|species|batch"
)
_SCATTER = re.compile(r"(.* )?[vbury]?(fsc|ssc|bsc)\d*[ahw]?( .*)?|(fs|ss)\d*( .*)?|.*scatter.*")
_EVENT_SHAPE = re.compile(r"(cell|event) ?length")
_INSTRUMENT = re.compile(
    r"hdr .*|(cell|event) ?length|(.* )?(width|beads?|bckg\w*|background)|center|offset|residual|amplitude"
    r"|event ?(#|no|num|number|count|id)?|(file|sample) ?(no|num|number|id)|bead ?dist"
    r"|bc separation dist|mahalanobis dist"
)
_BARCODE = re.compile(r"(.* )?(bc ?\d+|barcode ?\d*)( .*)?")
_DNA = re.compile(r"(.* )?(dna ?\d?|intercalator|iridium|hoechst)( .*)?")
_VIABILITY = re.compile(
    r"(.* )?(l d|ld|live|dead|livedead|viability|viab|cisplatin|cispt|zombie|7 ?aad|fvd|fvs\d*)( .*)?"
)
_VIABILITY_DYE = re.compile(r"dapi|pi|propidium iodide")
_ISOTOPE = re.compile(r"(?:([a-z]{1,2}) ?(\d{2,3})|(\d{2,3}) ?([a-z]{1,2}?))(?: ?d[id])?")
_READ_TALLIES = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}

FEATURE_COLUMNS = ("chr", "start", "end", "strand", "length")
"""What featureCounts writes between a gene's name and its counts."""


def fold(name: str) -> str:
    """The form in which names that look alike, whatever their case, are equal."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def is_time(name: str) -> bool:
    return re.fullmatch(r"(hdr t|time)( .*)?|timestamp", _words(name)) is not None


def is_identifier(name: str, expression: bool = False) -> bool:
    """In a table of `expression`, the usual headings of gene numbers count too."""
    if expression and _GENE_IDENTIFIER.fullmatch(_words(name)):
        return True
    return _IDENTIFIER.fullmatch(_words(re.sub(r"(?<=[a-z])(ID|Id)$", " id", name))) is not None


def may_be_expressed(name: str) -> bool:
    """Whether an identifier's heading also names a gene or a sample: IDS is a human gene, NR a non-responder."""
    return _words(name) in ("ids", "no", "nr")


def is_read_tally(name: str) -> bool:
    """Whether this is one of the rows in which htseq-count or STAR count the reads that belong to no gene."""
    return name in _READ_TALLIES


def is_label(name: str) -> bool:
    return _LABEL.fullmatch(_words(name)) is not None


def is_from_cytometer(name: str) -> bool:
    """Whether hardly anything but a cytometer's export has a column of this name."""
    return bool(re.match(r"(fsc|ssc)\b", _words(name)) or _EVENT_SHAPE.fullmatch(_words(name)))


def names_a_stain(channel: str, marker: str) -> bool:
    """Whether the marker name says more than the channel's own name, or its isotope, does."""
    if _words(marker) in ("", _words(channel)):
        return False
    element, mass = _isotope(channel)
    return not element or _words(marker).replace(" ", "") not in (mass, element + mass, mass + element)


def channel_role(channel: str, marker: str) -> str | None:
    """What a cytometer's channel measures, if that is not a marker."""
    stained = names_a_stain(channel, marker)
    # A detector may be named after a dye, such as "DAPI-A", and yet carry an antibody.
    meaning = _words(marker if stained else channel)
    element, mass = _isotope(channel)
    if is_time(channel):
        return "time"
    if _SCATTER.fullmatch(_words(channel)) or _SCATTER.fullmatch(meaning):
        return "scatter"
    if _INSTRUMENT.fullmatch(_words(channel)) or _INSTRUMENT.fullmatch(meaning) or channel.endswith("-W"):
        return "instrument"
    if _BARCODE.fullmatch(meaning) or (element == "pd" and int(mass) > 100 and not stained):
        return "barcode"
    if _DNA.fullmatch(meaning) or (element == "ir" and mass in ("191", "193") and not stained):
        return "DNA"
    if _VIABILITY.fullmatch(meaning) or _VIABILITY_DYE.fullmatch(_words(marker)):
        return "viability"
    return None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", fold(name)))


def _isotope(channel: str) -> tuple[str, str]:
    """The element and mass in a name such as "(Ir191)Di" or "191Ir", or two empty strings."""
    match = _ISOTOPE.fullmatch(_words(channel))
    return (match[1] or match[4], match[2] or match[3]) if match else ("", "")
