"""What `clcluster check` compares, and how: every algorithm on one device, against results known to be right."""
