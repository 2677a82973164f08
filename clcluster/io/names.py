"""What a column's name says that it holds."""

import re
import unicodedata
from collections.abc import Sequence

_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|uid|uuid|idx)|id .*|index|unnamed 0|no|nr|#|barcode|name|gene|probe|symbol"
    r"|(row|event|cell|sample|subject|patient|record|obs)( ?(#|id|no|nr|num|number|index|names?))?"
)
_GENE_IDENTIFIER = re.compile(r"geneid|entrez( ?gene)?(id)?")
_LABEL = re.compile(
    r"((true|manual) ?)?(gate|label|class|cluster|metacluster|component|population|cell ?type)s?"
    r"|target|truth|group|category|species|batch"
)
_READ_TALLIES = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}

FEATURE_COLUMNS = ("chr", "start", "end", "strand", "length")
"""What featureCounts writes between a gene's name and its counts."""


def fold(name: str) -> str:
    """The form in which names that look alike, whatever their case, are equal."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def places_of(name: str | None, names: Sequence[str]) -> list[int]:
    """Where a name occurs as it is spelt, or else in any case."""
    if name is None:
        return []
    spell = str if name in names else fold
    return [position for position, other in enumerate(names) if spell(other) == spell(name)]


def is_time(name: str) -> bool:
    return re.fullmatch(r"(hdr t|time)( .*)?|timestamp", words(name)) is not None


def is_identifier(name: str, expression: bool = False) -> bool:
    """In a table of `expression`, the usual headings of gene numbers count too."""
    if expression and _GENE_IDENTIFIER.fullmatch(words(name)):
        return True
    return _IDENTIFIER.fullmatch(words(re.sub(r"(?<=[a-z])(ID|Id)$", " id", name))) is not None


def may_be_expressed(name: str) -> bool:
    """Whether an identifier's heading also names a gene or a sample: IDS is a human gene, NR a non-responder."""
    return words(name) in ("ids", "no", "nr")


def is_read_tally(name: str) -> bool:
    """Whether this is one of the rows in which htseq-count or STAR count the reads that belong to no gene."""
    return name in _READ_TALLIES


def is_label(name: str) -> bool:
    return _LABEL.fullmatch(words(name)) is not None


def words(name: str) -> str:
    """The folded name, with one space between its words and no punctuation."""
    return " ".join(re.findall(r"[^\W_]+|#", fold(name)))
