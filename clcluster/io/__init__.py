"""Reads a table from a file of any format, chooses its columns, and transforms it."""

from clcluster.io.biexponential import Logicle
from clcluster.io.fcs.spillover import Spillover, read_spillover
from clcluster.io.hints import Hints
from clcluster.io.reader import read_table
from clcluster.io.selection.columns import default_columns, find_columns
from clcluster.io.table import Table
from clcluster.io.transforms import arcsinh, compensate, log_cpm, logicle, margin_events, transpose

__all__ = [
    "Hints",
    "Logicle",
    "Spillover",
    "Table",
    "arcsinh",
    "compensate",
    "default_columns",
    "find_columns",
    "log_cpm",
    "logicle",
    "margin_events",
    "read_spillover",
    "read_table",
    "transpose",
]
