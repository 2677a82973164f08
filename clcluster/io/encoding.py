"""Names the encoding of text. chardet decides, among the encodings in which tables are commonly saved."""

from collections.abc import Iterable

# With more candidates, a lone µ or é in Windows-1252 is often taken for a letter of some other code page.
_CANDIDATES = ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")


def detect_encoding(blocks: Iterable[bytes]) -> str:
    """Judged by the first block that is not plain ASCII, however late it comes. Binary data is called UTF-8."""
    blocks = iter(blocks)
    for block in blocks:
        if not block.isascii() or b"\0" in block:
            import chardet  # which takes longer to load than a small table to read

            sample = block + next(blocks, b"")  # a character may lie across the two
            return chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)["encoding"] or "utf-8"
    return "utf-8"
