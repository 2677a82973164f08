"""What a cytometer's channels measure, and so which of them are markers to cluster on."""

import re
from collections import Counter

from clcluster.errors import warn
from clcluster.io.channel_names import bare_name as bare_name
from clcluster.io.channel_names import is_named_compensated as is_named_compensated
from clcluster.io.channel_names import isotope as isotope
from clcluster.io.instruments import instrument as instrument
from clcluster.io.names import is_time, words
from clcluster.io.table import Table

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


def is_cytometry(table: Table) -> bool:
    """Whether the table is an FCS file's, or was exported from one."""
    return table.markers is not None or any(map(is_from_cytometer, table.columns))


def reasons_to_leave_out(table: Table, bookkeeping: list[str | None]) -> list[str | None]:
    channels = list(zip(table.columns, table.markers or [""] * len(table.columns), strict=True))
    reasons = [channel_role(*channel) or why for channel, why in zip(channels, bookkeeping, strict=True)]

    # Where most detectors are given a marker, those without one had no stain.
    candidates = [position for position, why in enumerate(reasons) if not why]
    unstained = [position for position in candidates if not names_a_stain(*channels[position])]
    if 2 * len(unstained) < len(candidates):
        for position in unstained:
            reasons[position] = "no marker"
    return reasons


def warn_of_shared_markers(table: Table, positions: list[int]) -> None:
    """One stain on two channels weighs double. FCS files often give a marker both its area and its height."""
    markers = {position: table.markers[position] for position in positions} if table.markers else {}
    shared = [
        f"{marker} ({', '.join(table.columns[position] for position in markers if markers[position] == marker)})"
        for marker, count in Counter(markers.values()).items()
        if marker and count > 1
    ]
    if shared:
        warn(f"a marker name is ambiguous, and all its channels are used: {'; '.join(shared)}; choose with --columns")


def is_from_cytometer(name: str) -> bool:
    """Whether hardly anything but a cytometer's export has a column of this name."""
    return bool(re.match(r"(fsc|ssc)\b", words(name)) or _EVENT_SHAPE.fullmatch(words(name)))


def names_a_stain(channel: str, marker: str) -> bool:
    """Whether the marker name says more than the channel's own name, or its isotope, does."""
    if words(marker) in ("", words(channel)):
        return False
    element, mass = isotope(channel)
    return not element or words(marker).replace(" ", "") not in (mass, element + mass, mass + element)


def channel_role(channel: str, marker: str) -> str | None:
    """What a cytometer's channel measures, if that is not a marker."""
    stained = names_a_stain(channel, marker)
    # A detector may be named after a dye, such as "DAPI-A", and yet carry an antibody.
    meaning = words(marker if stained else channel)
    element, mass = isotope(channel)
    if is_time(channel):
        return "time"
    if _SCATTER.fullmatch(words(channel)) or _SCATTER.fullmatch(meaning):
        return "scatter"
    if _INSTRUMENT.fullmatch(words(channel)) or _INSTRUMENT.fullmatch(meaning) or channel.endswith("-W"):
        return "instrument"
    if _BARCODE.fullmatch(meaning) or (element == "pd" and int(mass) > 100 and not stained):
        return "barcode"
    if _DNA.fullmatch(meaning) or (element == "ir" and mass in ("191", "193") and not stained):
        return "DNA"
    if _VIABILITY.fullmatch(meaning) or _VIABILITY_DYE.fullmatch(words(marker)):
        return "viability"
    return None
