"""Tells measurements from the rest of a table: identifiers, annotations, and rows of totals."""
