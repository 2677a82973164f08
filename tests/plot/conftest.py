import numpy as np
import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


@pytest.fixture(scope="session")
def blobs():
    """6,000 rows in three clusters, which features 1 and 3 part, and their labels."""
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 6000, p=[0.6, 0.3, 0.1])
    X = rng.normal(size=(6000, 4)) @ (np.eye(4) + 0.3 * rng.normal(size=(4, 4)))
    X[:, [1, 3]] += np.array([[0, 0], [12, 0], [0, 12]])[labels]
    return X, labels
