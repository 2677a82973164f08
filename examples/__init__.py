"""Programs that use clcluster. Each runs on its own."""
