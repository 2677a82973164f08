"""Gathers the commands, and turns every failure and warning into a plain line."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import clcluster
from clcluster.cli import demo, devices, gmm, meanshift, rbm, som, sssim
from clcluster.cli.console import complain

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(epilog=devices.EXAMPLE)(devices.devices)
app.command(epilog=demo.EXAMPLE)(demo.demo)
app.command(epilog=gmm.EXAMPLE)(gmm.gmm)
app.command(epilog=meanshift.EXAMPLE)(meanshift.meanshift)
app.command(epilog=som.EXAMPLE)(som.som)
app.command(epilog=rbm.EXAMPLE)(rbm.rbm)
app.command(epilog=sssim.EXAMPLE)(sssim.sssim)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"clcluster {clcluster.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Cluster tables and cytometry files on any GPU or CPU, through OpenCL."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may be in any script
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
            status = app(
                list(arguments) or ["--help"],
                prog_name="clcluster",
                standalone_mode=False,
                help_option_names=["-h", "--help"],
            )
        return int(status or 0)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except clcluster.DeviceError as error:
        print(f"clcluster: error: {error}", file=sys.stderr)  # whole: it may say what to install
    except OSError as error:
        complain("error", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        complain("error", f"out of memory. {error}")
    except ValueError as error:
        complain("error", str(error))
    except Exception as error:
        # The class of a usage error is click's in some releases of typer, and typer's own in others.
        if not hasattr(error, "format_message"):
            raise
        complain("error", error.format_message())
        return 2
    return 1
