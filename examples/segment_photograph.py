"""Segment scikit-learn's sample photograph by colour and position, with every pixel as a seed."""

import argparse
import time

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

from clcluster import MeanShift

BANDWIDTH = 30.0
"""In levels of red, green and blue."""
REACH = 0.1
"""The share of the picture's width that counts as much as a bandwidth of colour."""


def photograph():
    return load_sample_image("china.jpg")


def features(image):
    """A row for each pixel: red, green, blue, y and x."""
    places = np.stack(np.indices(image.shape[:2]), axis=-1) * (BANDWIDTH / (REACH * image.shape[1]))
    return np.concatenate([image, places], axis=-1).reshape(-1, 5).astype(np.float32)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the picture to write, such as segments.png")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every N-th row and column")
    options = parser.parse_args(arguments)

    image = photograph()[:: options.every, :: options.every]
    started = time.perf_counter()
    model = MeanShift(bandwidth=BANDWIDTH, assign="basin").fit(features(image))
    seconds = time.perf_counter() - started

    colours = model.cluster_centers_[:, :3].round().astype(np.uint8)
    Image.fromarray(colours[model.labels_].reshape(image.shape)).save(options.output)
    print(f"{len(model.labels_):,} pixels, {len(colours)} segments, {seconds:.2f} s; wrote {options.output}")


if __name__ == "__main__":
    main()
