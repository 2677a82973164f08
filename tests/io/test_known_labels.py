from clcluster import io


def test_a_column_of_labels_stays_as_typed(read):
    table = read("Gate,a\n1.1,5\n1.10,6\n3a,7\n", label_column="gate")
    assert (table.text("Gate"), table.columns, table.index) == (["1.1", "1.10", "3a"], ["a"], None)


def test_a_row_of_labels_becomes_a_column(read):
    text = "gene,about,s,s,u\ng1,kinase,1,2,3\nkind,,1.1,1.10,B\ng2,pump,4,5,6\n"
    table = io.transpose(read(text, label_row="kind"))
    assert (table.text("kind"), table.columns) == (["1.1", "1.10", "B"], ["g1", "g2"])
    assert table.values.tolist() == [[1, 4], [2, 5], [3, 6]]
