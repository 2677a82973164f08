"""The workloads and the search of `clcluster tune`. What they find is kept by `runtime.tuning`."""
