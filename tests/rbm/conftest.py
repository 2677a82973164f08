import numpy as np
import pytest
from sklearn.datasets import load_digits


@pytest.fixture(scope="session")
def digits():
    """8 x 8 pixels from 0 to 1, and the labels."""
    X, y = load_digits(return_X_y=True)
    return (X / 16).astype(np.float32), y
