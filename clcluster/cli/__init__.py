"""The `clcluster` command.

Modules import NumPy, pyarrow, scikit-learn and pyopencl inside the commands, so that --help is quick.
"""

import sys
from collections.abc import Sequence

from clcluster.cli import signals

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    with signals.stopping_at_once():
        from clcluster.cli.app import run

        return run(list(sys.argv[1:] if arguments is None else arguments))
