"""The `clcluster` command.

Modules import NumPy, pyarrow, scikit-learn and pyopencl inside the commands, so that --help is quick.
"""

from clcluster.cli.app import main

__all__ = ["main"]
