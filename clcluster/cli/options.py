"""The arguments and options that commands share, so that each is spelt and explained once.

A command takes each dataclass as one argument, which `app` flattens.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import typer

from clcluster.cli import wildcards
from clcluster.core.choices import Precision
from clcluster.core.phrases import counted


def flag(name: str, text: str) -> object:
    """An option without a value, and without a --no- form."""
    return typer.Option(name, help=text)


def count(text: str, least: int = 1) -> object:
    return typer.Option(metavar="N", min=least, help=text)


def real(
    text: str, accepts: Callable[[float], bool], wanted: str, metavar: str = "X", least: float | None = None
) -> object:
    """A number that `accepts` rejects is said not to be what is `wanted`. Typer's own bounds let NaN through."""

    def check(value: float | None) -> float | None:
        if value is not None and not accepts(value):
            raise typer.BadParameter(f"{value:g} is not {wanted}.")
        return value

    return typer.Option(metavar=metavar, callback=check, help=text, min=least)


def positive(text: str, metavar: str = "X") -> object:
    return real(text, lambda value: 0 < value < math.inf, "a positive number", metavar)


def finite(text: str) -> object:
    return real(text, math.isfinite, "a finite number", least=0)


def count_or_auto(text: str, flag: str) -> int | Literal["auto"]:
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal() or int(text) < 1:
        raise typer.BadParameter(f"{text!r} is neither a whole number above 0 nor auto.", param_hint=f"'{flag}'")
    return int(text)


def parse_metaclusters(text: str | None, n_clusters: int = 0, noun: str = "") -> int | Literal["auto"] | None:
    """`n_clusters` is the most that there can be, if it is known."""
    wanted = None if text is None else count_or_auto(text, "--metaclusters")
    if isinstance(wanted, int) and wanted > n_clusters > 0:
        raise typer.BadParameter(f"--metaclusters {wanted} is more than the {counted(n_clusters, noun)}.")
    return wanted


@contextmanager
def as_usage_error(hint: str | None = None) -> Iterator[None]:
    """A ValueError in the body is the fault of the options as typed, and so has their exit status."""
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=hint) from None


def _folder(text: str) -> Path:
    if text == "":  # as from a shell variable that is not set
        raise typer.BadParameter("the name is empty; the current folder is '.'.")
    return Path(text)


@dataclass(frozen=True)
class Invocation:
    """One start of the program, with the `flags` that its command has. It is the `obj` of typer's context."""

    arguments: list[str]
    started: float
    """By `time.perf_counter`, before the imports."""
    flags: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


Metaclusters = Annotated[
    str | None, typer.Option(metavar="N|auto", help="Label the rows by N groups of clusters, or let N be chosen.")
]
AllowMissing = Annotated[bool, flag("--allow-missing", "Let a SOM or RBM leave out missing values.")]
Truth = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN|FILE[:COLUMN]",
        help="Score the labels against known ones: a column, which is then not clustered on, or a file with a "
        "label for each row.",
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="DEVICE",
        help="gpu, cpu, a vendor, part of a name, or an id from 'clcluster devices'. By default, "
        "CLCLUSTER_DEVICE or else the best one.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Work on this Dask cluster. INPUT is Parquet files, or folders of them, that its workers can open.",
    ),
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Leave these out of the columns that would be used.")
]
Plot = Annotated[bool, flag("--plot", "Also write pictures, as PNG files.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no summary.")]
Json = Annotated[bool, flag("--json", "Print one JSON document, and nothing else, on standard output.")]


@dataclass(frozen=True)
class Reading:
    """What may have to be said about a file. Apart from `raw_columns`, these are the fields of `io.Hints`."""

    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="A sheet, array, layer or FCS data set.")] = None
    header: Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")] = None
    row_names: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that names the rows, or none.")
    ] = None
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: point or comma.")] = None
    delimiter: Annotated[str | None, typer.Option(metavar="CHAR", help="One character, tab or space.")] = None
    skip_lines: Annotated[int | None, count("The lines above the table.", least=0)] = None
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")] = None
    raw_columns: Annotated[
        int | None, typer.Option(metavar="D", min=1, help="INPUT is raw little-endian doubles, D to a row.")
    ] = None


@dataclass(frozen=True)
class Inputs:
    """The files, and what is done to them before a model sees them."""

    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT",
            readable=False,  # the reader explains
            callback=wildcards.expand,
            help="Tables, FCS files or folders of them, which are taken together, or - for standard input.",
        ),
    ]
    panel: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A sheet that names the channels' markers, and may say which to cluster on."),
    ] = None
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="The columns to use, by column, channel or marker name. By default, those that hold "
            "measurements: no identifiers, labels, time or scatter.",
        ),
    ] = None
    exclude: Exclude = None
    transpose: Annotated[bool, flag("--transpose", "Take the file's columns as the rows.")] = False
    compensate: Annotated[
        bool, flag("--compensate", "Apply each raw FCS file's own spillover matrix, as by default.")
    ] = False
    no_compensate: Annotated[bool, flag("--no-compensate", "Apply no spillover matrix.")] = False
    spillover: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Compensate with this matrix instead.")
    ] = None
    gate: Annotated[
        list[str] | None,
        typer.Option(
            "--gate",
            metavar="GATE",
            help="Keep the events that pass; repeat it for more. 'CD45>500' or '2e4<FSC-A<2e5', in the file's units; "
            "'FSC-A,SSC-A in (x,y) (x,y) (x,y)'; cells, singlets or live:CHANNEL; FILE:POPULATION of Gating-ML or a "
            "FlowJo workspace; RESULTS:LABEL of an earlier run. none skips a model's own.",
        ),
    ] = None
    drop_margins: Annotated[bool, flag("--drop-margins", "Leave out events saturated in a column used.")] = False
    arcsinh: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COFACTOR|none",
            help="Use arcsinh(x / COFACTOR). By default, raw cytometry values get a cofactor that suits the "
            "instrument. A channel may have its own: 150,CD4=500,FSC-A=none.",
        ),
    ] = None
    logicle: Annotated[bool, flag("--logicle", "Use the logicle scale, with a width that suits each channel.")] = False
    logicle_scale: Annotated[
        str | None, typer.Option(metavar="T,W,M,A", help="Use this logicle scale, as in 262144,0.5,4.5,0.")
    ] = None
    reading: Reading = Reading()

    @property
    def files(self) -> list[Path]:
        from clcluster.workflow.gating.syntax import gate_files
        from clcluster.workflow.paths import files_named

        return [*self.paths, *files_named([self.spillover, self.panel]), *gate_files(self.gate or ())]


@dataclass(frozen=True)
class Labels:
    """What else is done with a label for each row."""

    samples: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|COLUMN",
            help="A sheet with each file's group, patient and so on; or INPUT's column that names each row's sample.",
        ),
    ] = None
    compare: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Test what differs between the groups in this column.")
    ] = None
    pair: Annotated[str | None, typer.Option(metavar="COLUMN", help="Pair the samples by this column.")] = None
    reference: Annotated[
        str | None, typer.Option(metavar="GROUP", help="The group to compare with. By default a control, or the first.")
    ] = None
    above: Annotated[
        list[str] | None,
        typer.Option(metavar="'MARKER>X'", help="Give and compare the share of cells above X, in the file's units."),
    ] = None
    truth: Truth = None
    write_fcs: Annotated[bool, flag("--write-fcs", "Copy each FCS file to DIR, with the label as a channel.")] = False
    write_h5ad: Annotated[bool, flag("--write-h5ad", "Also write DIR/study.h5ad, for scanpy.")] = False
    write_parquet: Annotated[bool, flag("--write-parquet", "Also write the labels as DIR/labels.parquet.")] = False
    axes: Annotated[str | None, typer.Option(metavar="A,B", help="The markers of --plot's scatter.png.")] = None
    umap: Annotated[
        bool, flag("--umap", "Add each row's place on a UMAP. Of over 100,000 rows, a sample is fitted.")
    ] = False

    @property
    def files(self) -> list[Path]:
        """What may be read, and so must not be written."""
        from clcluster.workflow.paths import files_named

        return files_named([self.truth, self.samples])


@dataclass(frozen=True)
class Compute:
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The seed of any random draws.")] = 0
    device: Device = None
    precision: Annotated[
        Precision, typer.Option(help="The arithmetic on the device. auto is single if that keeps the digits.")
    ] = "auto"


@dataclass(frozen=True)
class Output:
    context: typer.Context
    folder: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", parser=_folder, help="The folder for the results.")
    ]
    plot: Plot = False
    force: Annotated[bool, flag("--force", "Replace results that are already in DIR.")] = False
    quiet: Quiet = False
    json: Json = False
