"""What every estimator shares: the base class, rollback, results for each row, and metaclusters."""
