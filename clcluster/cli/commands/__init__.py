"""A module for each command, with a function of the same name: its options, and its calls to `clcluster.workflow`."""
