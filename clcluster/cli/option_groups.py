"""Lets a command take a dataclass of options as one argument. Typer knows only flat lists of them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The same command, taking the fields of each dataclass in its place. Dataclasses may be nested."""

    def flat(**values: Any) -> None:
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
