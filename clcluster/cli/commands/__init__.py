"""A module for each command: its options, and its calls to `clcluster.workflow`."""
