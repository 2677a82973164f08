"""The job for a table of expression: from a file to a network of genes, its modules, and what they go with.

`genes` reads the table, checks its `orientation`, and normalises raw `counts`. `networks` selects the edges and finds
the modules, which `traits` relates to what is known of the samples. `tables` and `pictures` make the files, and
`score_matrix` writes the scores of all pairs.
"""
