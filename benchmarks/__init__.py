"""Named workloads, each run beside its peers in one process: `python -m benchmarks --help`."""
