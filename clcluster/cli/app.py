"""Gathers the commands, and turns every failure and warning into a plain line."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer

import clcluster
from clcluster.cli import startup
from clcluster.cli.commands import (
    check,
    demo,
    devices,
    gmm,
    kmeans,
    meanshift,
    network,
    predict,
    rbm,
    regroup,
    som,
    sssim,
    tune,
)
from clcluster.cli.console import complain, guarded_streams, json_text
from clcluster.cli.flags import with_flags
from clcluster.cli.options import Invocation
from clcluster.core.address_space import limit_reservations


def _flattened(command: Callable[..., None]) -> Callable[..., None]:
    """Typer knows only flat lists of options, so it gets each dataclass's fields in its place. These may be nested."""

    def flat(**values: Any) -> None:
        with startup.drivers_loading():
            _call(command, values)

    parameters = list(_leaves(command))
    flat.__name__, flat.__doc__ = command.__name__, command.__doc__
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return flat


def _leaves(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _leaves(parameter.annotation)
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _call(function: Any, values: Mapping[str, Any]) -> Any:
    return function(
        **{
            name: _call(parameter.annotation, values) if is_dataclass(parameter.annotation) else values[name]
            for name, parameter in inspect.signature(function).parameters.items()
        }
    )


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (devices, demo, check, tune, gmm, kmeans, meanshift, som, rbm, network, sssim, predict, regroup):
    app.command(epilog=module.EXAMPLE)(_flattened(getattr(module, module.__name__.rpartition(".")[2])))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"clcluster {clcluster.__version__}")
        raise typer.Exit


@app.callback(epilog=gmm.EXAMPLE)
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Cluster tables and cytometry files on any GPU or CPU, through OpenCL."""
    command = context.command.get_command(context, context.invoked_subcommand)  # type: ignore[attr-defined]
    context.obj.flags.update(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))


def run(arguments: list[str], started: float) -> int:
    invocation = Invocation(arguments, started)
    with guarded_streams() as out:
        try:
            limit_reservations()
            status = _invoke(invocation)
        except (KeyboardInterrupt, typer.Abort):
            status = 130
        except Exception as error:
            message, status = _explain(error)
            message = with_flags(message, invocation.flags)
            if isinstance(error, clcluster.DeviceError):
                print(f"clcluster: error: {message}", file=sys.stderr)  # whole: it may say what to install
            else:
                complain("error", message)
            if "--json" in arguments:
                print(json_text({"error": message}))
        out.flush()
        if out.failure and not status:
            complain("error", f"standard output: {out.failure.strerror}; the work itself was completed")
            return 1
    return status


def _invoke(invocation: Invocation) -> int:
    def show(message: Warning | str, *_: object, **__: object) -> None:
        invocation.warnings.append(text := with_flags(str(message), invocation.flags))
        complain("warning", text)

    with warnings.catch_warnings():
        warnings.showwarning = show
        status = app(
            invocation.arguments[:] or ["--help"],
            prog_name="clcluster",
            standalone_mode=False,
            help_option_names=["-h", "--help"],
            obj=invocation,
        )
    return int(status or 0)


def _explain(error: Exception) -> tuple[str, int]:
    """The message and the exit status."""
    # The class of a usage error is click's in some releases of typer, and typer's own in others.
    if hasattr(error, "format_message"):
        return error.format_message(), 2
    if sys.flags.dev_mode:
        raise error
    match error:
        case OSError() if error.filename:
            return f"{error.filename}: {error.strerror}", 1
        case clcluster.DeviceError() | OSError() | ValueError():
            return str(error), 1
        case MemoryError():
            return f"out of memory. {error}", 1
    return f"unexpected {type(error).__name__}: {error}. 'python -X dev -m clcluster ...' shows where.", 1
