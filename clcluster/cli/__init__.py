"""The `clcluster` command: it parses words, calls `clcluster.workflow`, and prints.

`clcluster som cells.fcs -o out` takes this path:

1. `app` runs the command in `commands/som.py`, which shares most of its `options` with the others.
2. `clustering.start` makes a `job`, which checks that the results can be written. Then `inputs.load` calls
   `workflow.read_study`, and says which columns and steps were chosen.
3. The command makes a SOM, and calls `study.cluster`.
4. `clustering.write_and_report` hands labels.csv and the other files to `Job.finish`, which writes them with run.json.

Modules import NumPy, pyarrow, scikit-learn and pyopencl inside the commands, so that --help is quick.
"""

import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext

from clcluster.cli import signals, startup

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    started = time.perf_counter()
    with signals.stopping_at_once(), startup.own_process() if arguments is None else nullcontext():
        from clcluster.cli.app import run

        return run(list(sys.argv[1:] if arguments is None else arguments), started)
