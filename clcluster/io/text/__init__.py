"""Reads tables whose layout must be worked out from their cells: delimited text, and a workbook's sheet.

`reader` has the steps. `layout` settles the delimiter, titles and header from the first rows of a document,
`parsing` splits all the rows into columns, and `assembly` sorts the columns into numbers, row names and the rest.
"""
