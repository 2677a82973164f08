"""Writes a network as GraphML, which Cytoscape, Gephi, igraph and networkx open."""

import re
from typing import BinaryIO
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.compute as pc

from clcluster.core.files import Writer

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_ROWS_AT_ONCE = 1 << 16


def graphml_writer(nodes: pa.Table, edges: pa.Table) -> Writer:
    """An undirected graph. The first column of `nodes` has their distinct names, and the first two of `edges` are
    dictionary arrays of those. Every other column becomes an attribute, which a null cell leaves out.
    """

    def write(file: BinaryIO) -> None:
        names = _escaped(nodes.column(0))
        own = nodes.rename_columns(["name", *nodes.column_names[1:]])  # which Cytoscape shows
        theirs = edges.drop_columns(edges.column_names[:2])
        keys = "".join(_key(kind, field) for kind, table in (("node", own), ("edge", theirs)) for field in table.schema)
        head = '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        file.write(f'{head}{keys}<graph id="network" edgedefault="undirected">\n'.encode())
        _write_lines(file, '<node id="', names, '">', *_data("node", own), "</node>\n")
        for first in range(0, len(edges), _ROWS_AT_ONCE):  # in pieces, between which Ctrl-C is seen
            piece = edges.slice(first, _ROWS_AT_ONCE)
            source, target = (names.take(piece.column(end).combine_chunks().indices) for end in range(2))
            data = _data("edge", theirs.slice(first, _ROWS_AT_ONCE))
            _write_lines(file, '<edge source="', source, '" target="', target, '">', *data, "</edge>\n")
        file.write(b"</graph>\n</graphml>\n")

    return write


def _key(kind: str, field: pa.Field) -> str:
    is_text, is_whole = field.type == pa.string(), pa.types.is_integer(field.type)
    spelt = "string" if is_text else "int" if is_whole else "double"
    return f'<key id="{kind}_{field.name}" for="{kind}" attr.name="{field.name}" attr.type="{spelt}"/>\n'


def _data(kind: str, table: pa.Table) -> list[pa.Array]:
    found = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        texts = _escaped(cells) if cells.type == pa.string() else cells.combine_chunks().cast(pa.string())
        found.append(pc.binary_join_element_wise(f'<data key="{kind}_{name}">', texts, "</data>", "").fill_null(""))
    return found


def _escaped(texts: pa.ChunkedArray) -> pa.Array:
    """A character that XML cannot hold in any form is spelt as Python would."""
    legal = (_NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text) for text in texts.to_pylist())
    return pa.array([escape(text, _ENTITIES) for text in legal], pa.string())


def _write_lines(file: BinaryIO, *parts: str | pa.Array) -> None:
    file.write("".join(pc.binary_join_element_wise(*parts, "").to_pylist()).encode())
