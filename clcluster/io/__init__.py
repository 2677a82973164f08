"""Files in and out: one reader for every format, and one writer for every command's results."""

from clcluster.io.reader import read_table
from clcluster.io.selection import default_columns, find_columns
from clcluster.io.table import Table
from clcluster.io.transforms import arcsinh, compensate, log_cpm, transpose

__all__ = ["Table", "arcsinh", "compensate", "default_columns", "find_columns", "log_cpm", "read_table", "transpose"]
