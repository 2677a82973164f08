"""Reads a sheet of an xlsx workbook as typed cells. The table in them is then found as that in a text file is."""

import io
import re
import zipfile
from itertools import islice

import python_calamine as calamine

from clcluster.core.errors import warn
from clcluster.io.hints import Hints
from clcluster.io.limits import check_memory
from clcluster.io.source import Source, damage, open_archive
from clcluster.io.text.cells import DECISIVE_CELLS, UNCALCULATED, decimal_mark, looks_numeric
from clcluster.io.text.documents import Sheet

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)([0-9]+)[^<>]*(?<!/)>""")
_FORMULA = rb"""<c\b([^<>]*)>\s*<f\b[^<>]*(?:/>|>[^<>]*</f>)\s*(?:<v\s*/>|<v>%s</v>)?\s*</c>"""
_CHUNK_BYTES = 1 << 22
_BYTES_PER_CELL = 100  # calamine's, and then Python's
_SMALL_SHEET = 1 << 22  # cells
_FIRST_ROWS = 200


def read_sheet(source: Source, hints: Hints) -> Sheet:
    with open_archive(source) as archive:
        book = next((name for name in archive.namelist() if name.lower().endswith("workbook.xml")), None)
        if book is None:
            raise ValueError("this is a zip archive but no xlsx workbook; unpack it, or save it as xlsx or CSV")
        for member in archive.infolist():
            _check_size(archive, member)
        source = _with_uncalculated_marked(source, archive, book)
    with source.open_seekable() as file, damage("workbook", calamine.CalamineError, OSError, OverflowError):
        sheet = _choose(calamine.CalamineWorkbook.from_filelike(file), hints.sheet, source.name)
        if not sheet.start:
            raise ValueError(f"sheet {sheet.name!r} is empty")
        # From the first row, so that messages give the sheet's row numbers, and from the first column that is filled.
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        rows = [list(map(_number_or_text, row[sheet.start[1] :])) for row in cells]
    if line := next((line for line, row in enumerate(rows, 1) if UNCALCULATED in row), None):
        remedy = "open the workbook in a spreadsheet program and save it"
        warn(f"{source.name}: formulas were never calculated, the first on line {line}; {remedy}")
    # Numbers that are stored as text have the decimal mark of whoever typed them.
    typed = (cell for row in rows for cell in row if isinstance(cell, str) and ("," in cell or "." in cell))
    marked = list(islice(filter(looks_numeric, typed), DECISIVE_CELLS))
    return Sheet(source.name, rows, hints.decimal or (decimal_mark(marked) if marked else "."))


def _number_or_text(cell: object) -> float | str:
    """Dates, errors and truth values are text, as they would be in a CSV file."""
    if isinstance(cell, float):
        return cell
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(cell).upper() if isinstance(cell, bool) else " ".join(str(cell).splitlines()).strip()


def _check_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """calamine takes memory for the whole rectangle around a sheet's cells, and ends the process if there is none."""
    n_cells, last_row, last_column = 0, 0, 0
    with archive.open(member) as file:
        rest = b""
        while chunk := file.read(_CHUNK_BYTES):
            text = rest + chunk
            rest = text[text.rfind(b">") + 1 :][-_CHUNK_BYTES:]
            if found := _FILLED_CELL.findall(text):
                letters, numbers = map(set, zip(*found, strict=True))
                n_cells += len(found)
                last_row = max(last_row, *(int(number[:12]) for number in numbers))
                last_column = max(last_column, *map(_column_number, letters))
    if (area := last_row * last_column) > max(_SMALL_SHEET, 100 * n_cells):
        raise ValueError(
            f"a sheet has {n_cells:,} cells scattered over {last_row:,} rows and {last_column:,} columns; "
            "delete the stray ones, or save the table as CSV"
        )
    check_memory(area * _BYTES_PER_CELL, f"a sheet of {last_row:,} rows")


def _with_uncalculated_marked(source: Source, archive: zipfile.ZipFile, book: str) -> Source:
    """calamine gives a formula with no saved value as an empty cell, which would pass for a missing value."""
    # A program that cannot calculate asks the spreadsheet to, and may save a 0 for now.
    formula = re.compile(_FORMULA % (b"0?" if b'fullCalcOnLoad="1"' in archive.read(book) else b""))

    def as_text(cell: re.Match[bytes]) -> bytes:
        if b't="str"' in cell[1]:  # its value is the empty text
            return cell[0]
        return b'<c%s t="str"><v>%s</v></c>' % (re.sub(rb' t="\w*"', b"", cell[1]), UNCALCULATED.encode())

    sheets = ((name, archive.read(name)) for name in archive.namelist() if "worksheets/" in name)
    changed = {name: new for name, xml in sheets if b"<f" in xml and (new := formula.sub(as_text, xml)) != xml}
    if not changed:
        return source
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, changed.get(name) or archive.read(name))
    return Source(source.name, file.getvalue())


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[:8][::-1]))


def _choose(book: calamine.CalamineWorkbook, wanted: str | None, file_name: str) -> calamine.CalamineSheet:
    """Unless one is wanted: the first visible sheet with numbers, provided that the later ones are far smaller."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(names, 1)} | {name.lower(): name for name in names}
        if wanted.lower() not in known:
            raise ValueError(f"no sheet is named {wanted!r}; there are {', '.join(names)}")
        return book.get_sheet_by_name(known[wanted.lower()], load_merged_cells=False)

    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != calamine.SheetVisibleEnum.Visible}
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names if name not in hidden]
    filled = [sheet for sheet in sheets if sheet.start]
    if not filled:
        raise ValueError("the workbook is empty")
    first, *others = list(filter(_has_numbers, filled)) or filled[:1]
    if others:
        choices = f"{', '.join(repr(sheet.name) for sheet in (first, *others))} hold numbers; choose with `sheet=`"
        if any(2 * other.height * other.width > first.height * first.width for other in others):
            raise ValueError(f"the sheets {choices}")
        warn(f"{file_name}: only the first sheet is read, but {choices}")
    return first


def _has_numbers(sheet: calamine.CalamineSheet) -> bool:
    return any(looks_numeric(str(cell).strip()) for row in sheet.to_python(nrows=_FIRST_ROWS) for cell in row)
