"""Compares column names, and says what a name suggests that its column holds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_GENE = r"gene( ?(id|name|symbol))?|entrez( ?gene)?( ?id)?"
_UNIT = "row|event|cell|sample|subject|patient|record|obs"
_KEY = rf".+ (ids?|uu?id|idx)|id .+|unnamed 0|({_UNIT}) ?(#|id|no|nr|num|number|index|names?)|{_GENE}"
_IDENTIFIER = re.compile(rf"{_KEY}|{_UNIT}|id|uu?id|idx|index|#|barcode|name|probe|symbol")
_LABEL = re.compile(
    r"((true|manual) ?)?(gate|label|class|cluster|metacluster|component|population|cell ?type)s?"
    r"|target|truth|group|category|species|batch"
)
_READ_TALLIES = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}


def fold(name: str) -> str:
    """The form in which names that look alike, whatever their case, are equal."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def places_of(name: str | None, names: Sequence[str]) -> list[int]:
    """Where a name occurs as it is spelt, or else in any case."""
    if name is None:
        return []
    spell = str if name in names else fold
    return [position for position, other in enumerate(names) if spell(other) == spell(name)]


def distinct_names(given: list[str]) -> list[str]:
    """A repeated name gets .1, .2 and so on, as R would have it."""
    names, taken, suffixes = given[:], set(given), Counter[str]()
    for row, name in enumerate(given):
        if name not in suffixes:
            suffixes[name] = 0
            continue
        while names[row] in taken:
            suffixes[name] += 1
            names[row] = f"{name}.{suffixes[name]}"
        taken.add(names[row])
    return names


def listed(names: Sequence[str], most: int = 60) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def is_time(name: str) -> bool:
    return re.fullmatch(r"(hdr t|time)( .*)?|timestamp", words(name)) is not None


def is_identifier(name: str) -> bool:
    """Whether identifiers often have this heading. Measurements may have it too, as they may `index` or `cell`."""
    return _IDENTIFIER.fullmatch(_with_id_apart(name)) is not None


def is_key(name: str) -> bool:
    """Whether the heading also says what is identified, as `patient_id` does."""
    return re.fullmatch(_KEY, _with_id_apart(name)) is not None


def is_gene(name: str) -> bool:
    return re.fullmatch(_GENE, words(name)) is not None


def is_numbering(name: str) -> bool:
    """Whether the heading may be short for "number". NO is also a gas, so only a rising first column is taken so."""
    return words(name) in ("no", "nr")


def is_locus(name: str) -> bool:
    """Whether this heads chromosomes or strands, which are codes: some numbers, and some not."""
    return re.fullmatch(r"(# )?(chr|chrom|chromosome|strand)", words(name)) is not None


def is_read_tally(name: str) -> bool:
    """Whether this is one of the rows in which htseq-count or STAR count the reads that belong to no gene."""
    return name in _READ_TALLIES


def is_label(name: str) -> bool:
    return _LABEL.fullmatch(words(name)) is not None


def _with_id_apart(name: str) -> str:
    return words(re.sub(r"(?<=[a-z])(ID|Id)$", " id", name))


def words(name: str) -> str:
    """The folded name, with one space between its words and no punctuation."""
    return " ".join(re.findall(r"[^\W_]+|#", fold(name)))
