"""Reads delimited text: CSV, TSV and the like."""
