"""GCT, GEO and featureCounts files, and what is done to tables of expression."""

import gzip
import json

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import default_columns, log_cpm, transpose
from clcluster.io.reader import read_unchecked

pytestmark = pytest.mark.filterwarnings("error")

VALUES = [[1.5, 2, 4], [7, np.nan, 0.25]]
FILES = {
    "gct": (
        "#1.2\n2\t3\nName\tDescription\tGSM1\tGSM2\tGSM3\n007\t11\t1.5\t2\t4\n20\t12\t7\t\t0.25\n",
        ["Description"],
    ),
    "gct 1.3": (
        "#1.3\n2\t3\t2\t2\nid\tsymbol\tlength\tGSM1\tGSM2\tGSM3\ndose\tna\tna\t1\t2\t3\nsex\tna\tna\tf\tm\tf\n"
        "007\ta\t11\t1.5\t2\t4\n20\tb\t12\t7\tNA\t0.25\n",
        ["symbol", "length"],
    ),
    "series matrix": (
        '!Series_title\t"A 5" disc"\n!Series_summary\t"one line\n1\t2\t3\t4\nand another"\n\n'
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"\n007\t1.5\t2\t4\n20\t7\t\t0.25\n!series_matrix_table_end\n',
        [],
    ),
    "soft": (
        "^DATABASE = Geo\n^DATASET = GDS1\n#GSM1 = Value\n!dataset_table_begin\n"
        "ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3\tGene ID\n007\ta\t1.5\t2\t4\t780\n20\tb\t7\tnull\t0.25\t5982\n"
        "!dataset_table_end\n^ANNOTATION\n",
        ["IDENTIFIER", "Gene ID"],
    ),
    "featureCounts": (
        '# Program:featureCounts; Command:"featureCounts" "-p"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\tGSM1\tGSM2\tGSM3\n"
        "007\t1\t10\t19\t+\t10\t1.5\t2\t4\n20\t1;1\t30;50\t39;59\t-;-\t20\t7\tNA\t0.25\n",
        ["Chr", "Start", "End", "Strand", "Length"],
    ),
}


def padded(text):
    """As a spreadsheet saves it again."""
    width = max(line.count("\t") for line in text.splitlines())
    return "".join(line + "\t" * (width - line.count("\t")) + "\r\n" for line in text.splitlines())


SAVED = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "padded, with a byte-order mark": lambda text: padded(text).encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "commas": lambda text: padded(text).replace("\t", ","),
    "decimal commas": lambda text: text.replace("1.5", "1,5").replace("0.25", "0,25"),
    "a comment among the rows": lambda text: text.replace("\n20", "\n# checked\n20"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", FILES)
def test_formats(read, kind, saved):
    text, annotations = FILES[kind]
    table = read(SAVED[saved](text))
    np.testing.assert_array_equal(table.values, VALUES)
    assert (table.index, table.columns) == (["007", "20"], ["GSM1", "GSM2", "GSM3"])
    assert table.left_out == [(table.index_name, "row names"), *((name, "annotation") for name in annotations)]


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("gct", "2\t3\n", "3\t3\n", "announces 3 rows, but has 2"),
        ("gct", "2\t3\n", "2\t4\n", "line 2 announces 4 samples, but the header has 3"),
        ("gct", "2\t3\n", "2\n", "line 2 of a GCT file must give"),
        ("gct", "\t0.25", "", "line 5 has 4 fields"),
        ("gct", "\t4\n", "\thigh\n", "line 4, column 'GSM3': 'high' is not"),
        ("series matrix", "\t0.25", "\tx", "line 9, column 'GSM3'"),
        ("series matrix", "!series_matrix_table_end\n", "", "cut short: there is no !series_matrix_table_end"),
        ("series matrix", "007\t1.5\t2\t4\n20\t7\t\t0.25\n", "", "the table has no rows"),
        ("series matrix", "!series_matrix_table_begin\n", "", "has no table"),
        ("soft", "dataset_table", "platform_table", "use the series matrix file"),
    ],
)
def test_faults(read, kind, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(FILES[kind][0].replace(old, new))


def test_a_plain_table_may_begin_with_a_version_or_have_a_length(read):
    assert read("#1.2\nx,y\n1,2\n").columns == ["x", "y"]
    assert read("name,Length,Start\na,1,2\n").columns == ["Length", "Start"]


def genes(annotations, row):
    """A table of 30 genes and the samples a, b and c. `row` gives each gene's annotations."""
    rng = np.random.default_rng(0)
    starts, values = rng.integers(10**4, 10**8, 30), rng.normal(size=(30, 3)).round(2)
    cells = [[*row(n, start, start + 200 + n * n), *values[n]] for n, start in enumerate(starts)]
    header = [[*annotations.split(), *"abc"]] if annotations else []
    return "".join("\t".join(map(str, line)) + "\n" for line in header + cells), values


ANNOTATED = {
    "#chr start end gene_id": lambda n, start, end: ["chr1", start, end, f"G{n}"],
    "#Chr start end ID": lambda n, start, end: [n // 2 + 1 if n < 28 else "X", start, start + 1, f"G{n}"],
    "chrom txStart txEnd strand name": lambda n, start, end: [n % 22 + 1, start, end, n % 2 * 2 - 1, f"G{n}"],
    "peak from to": lambda n, start, end: [f"G{n}", start, end],
    "": lambda n, start, end: ["chr1", start, end, f"G{n}"],
    "GENEID LENGTH gene_name": lambda n, start, end: [f"G{n}", end - start, "TP53"],
    "Geneid Chr Start": lambda n, start, end: [f"G{n}", "1;1", f"{start};{end}"],
    "gene effective_length": lambda n, start, end: [f"G{n}", end - start - 0.5],
    "entrez Length": lambda n, start, end: [start, end - start],
    "feature": lambda n, start, end: [start],
}


@pytest.mark.parametrize("annotations", ANNOTATED)
def test_what_describes_the_genes_is_no_sample(save, annotations):
    text, values = genes(annotations, ANNOTATED[annotations])
    for table in (read_table(save(text)), read_unchecked(save(text), expression=True)):
        assert table.take(default_columns(table, expression=True)[0]).values.tolist() == values.tolist()
        assert "G" not in text[text.index("\n") :] or table.index[:2] == ["G0", "G1"]


def test_samples_named_like_annotations_are_kept(read):
    table = read("gene,start,end,day length,NR,IDS\ngA,5,9,3,7,1\ngB,8,2,0,9,4\n")
    assert default_columns(table, expression=True)[1] == []


@pytest.mark.parametrize(
    "names",
    [["NA", "NA", "TP53", "NA"], ["NA", "780", "NA", "NA"], ["1", "2.10", "MARCH1", "1e5"], ["7", "7", "7", "8"]],
)
@pytest.mark.parametrize("line", ["{},{},note", "note,{1},{0}"])
def test_a_column_headed_gene_names_the_rows_however_they_are_spelt(read, names, line):
    table = read("".join(line.format(*row) + "\n" for row in zip(["gene", *names], ["a", 1.5, 2, 3, 4], strict=True)))
    assert (table.index, table.take(default_columns(table)[0]).columns) == (names, ["a"])


def test_feature_counts_that_went_through_r(read):
    table = read('"","Chr","Start","End","Strand","Length","a","b"\n"gA",1,5,9,"+",5,0,3\n"gB",2,11,19,"-",9,4,1\n')
    assert table.take(default_columns(table, expression=True)[0]).columns == ["a", "b"]


@pytest.mark.parametrize(("n_genes", "named"), [(200, False), (1200, True)])
def test_times_name_the_rows_of_a_very_wide_table_or_a_transposed_one(read, n_genes, named):
    times = [str(t) for t in range(25)]
    lines = [["time", *(f"g{n}" for n in range(n_genes))], *([t] + ["1.5"] * n_genes for t in times)]
    table = read("\n".join(map(",".join, lines)))
    assert (table.index, table.columns) == ((times, lines[0][1:]) if named else (None, lines[0]))
    assert (transpose(table).columns, transpose(table).index) == (times, lines[0][1:])


@pytest.mark.parametrize("heading", ["geneid", "Geneid", "entrez", "ENTREZID", "entrezgene"])
def test_gene_numbers_are_identifiers(read, heading):
    table = read(f"{heading},a,b\n780,1.5,2\n5982,4,5\n")
    assert (table.index, default_columns(table)[0]) == (["780", "5982"], [1, 2])
    assert read(f"{heading},0,10,20\ngA,1,2,4\ngB,4,5,3\n").columns == ["0", "10", "20"]


def test_a_table_of_the_properties_of_genes_keeps_them(read):
    assert read("GeneID,length,gc\ngA,300,0.4\ngB,450,0.6\n").columns == ["length", "gc"]
    assert read("geneid,start,end,score\ngA,3,9,0.4\ngB,14,50,0.6\n").columns == ["start", "end", "score"]


def test_tallies_of_unassigned_reads_are_no_genes(save):
    path = save("N_unmapped\t9\t9\ngA\t1\t2\ngB\tNA\t4\n__no_feature\t70\t80\n__ambiguous\t5\t6\n")
    with pytest.warns(UserWarning, match="reads of no gene: N_unmapped, __no_feature, __ambiguous"):
        table = read_unchecked(path, expression=True)
    assert (table.index, table.values[:, 1].tolist(), table.locate(1)) == (["gA", "gB"], [2, 4], "line 3")
    assert transpose(read_table(save("sample,gA,__no_feature\ns1,1,70\n"))).index == ["gA"]


def test_another_column_may_name_the_genes(read):
    table = read(FILES["soft"][0], row_names="IDENTIFIER")
    assert (table.index, table.left_out[0], len(table.columns)) == (["a", "b"], ("ID_REF", "annotation"), 3)


def test_a_table_cut_out_of_a_series_matrix(read):
    table = read("!Sample_title\tliver\tlung\n121_at\t1.5\t2\n117_at\t3\t4\n")
    assert (table.index, table.columns) == (["121_at", "117_at"], ["liver", "lung"])


def test_samples_are_not_taken_for_a_cytometers_channels(read):
    table = read("ENTREZID,SSc 1,SSc 2,Control\n780,1.5,2,3\n5982,4,5,6\n")
    assert default_columns(table, expression=True) == ([1, 2, 3], [("ENTREZID", "identifier")])


@pytest.mark.parametrize(
    ("text", "columns", "left_out"),
    [
        ("sample,a,b\nx,1,2\ny,3,4\nz,5,6\n", ["x", "y", "z"], ["sample"]),
        ("Time (h),a,b\n0,1,2\n0.5,3,4\n12,5,6\n", ["0", "0.5", "12"], ["Time (h)"]),
        ("id,a,b,batch\n7,1,2,1\n8,3,4,1\n9,5,6,2\n", ["7", "8", "9"], ["id", "batch"]),
        ("a,b\n1,2\n3,4\n5,6\n", ["row1", "row2", "row3"], []),
    ],
)
def test_transposing(read, text, columns, left_out):
    table = transpose(read(text))
    assert table.values.tolist() == [[1, 3, 5], [2, 4, 6]]
    assert (table.index, table.columns, [name for name, _ in table.left_out]) == (["a", "b"], columns, left_out)


def test_log_cpm(read):
    table = log_cpm(read("gene,a,b\nx,0,6\ny,1,NA\nz,999999,1999994\n"))
    np.testing.assert_allclose(table.values, [[0, 2], [1, np.nan], np.log2([1e6, 999_998])])
    with pytest.raises(ValueError, match=r"line 3, column 'b': log-CPM needs counts, not -0\.5"):
        log_cpm(read("gene,a,b\nx,1,2\ny,3,-0.5\n"))
    with pytest.raises(ValueError, match="column 'b' has no counts"):
        log_cpm(read("gene,a,b\nx,1,0\ny,3,0\n"))


@pytest.mark.shared
@pytest.mark.parametrize(("folder", "n_files"), [("data/expression", 7), ("cases", 9)])
def test_public_files_read_as_recorded(shared, folder, n_files):
    recorded = json.loads((shared / folder / "expected.json").read_text())
    assert len(recorded) == n_files
    for name, expected in recorded.items():
        if "error" in expected:
            with pytest.raises(ValueError, match=expected["error"]):
                read_table(shared / folder / name)
            continue
        table = read_table(shared / folder / name)
        assert (list(table.values.shape), table.columns) == (expected["shape"], expected["columns"])
        assert (table.index[0], table.index[-1]) == (expected["first_row"], expected["last_row"])
        assert np.isnan(table.values).sum() == expected["missing"]
        assert np.nansum(table.values) == pytest.approx(expected["nansum"], rel=1e-10)
        assert [column for column, why in table.left_out if why != "row names"] == expected.get("left_out_columns", [])
