"""The progress bar that a true `verbose` shows, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, int], None]
"""Takes a description, the steps done, and the most steps that there can be."""


def silent(description: str, done: int, total: int) -> None:
    """The Report of a fit that shows nothing."""


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    if not shown:
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        bar.console.show_cursor()  # a process that a signal ends could not bring it back
        task = bar.add_task("starting", total=None)
        yield lambda description, done, total: bar.update(task, description=description, completed=done, total=total)
