"""What every estimator shares: the base class with rollback, results for each row, and metaclusters."""
