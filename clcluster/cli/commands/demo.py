"""`clcluster demo`: one fit on real data, timed beside scikit-learn's."""

import time
import warnings
from typing import Any

import clcluster
from clcluster.cli import options
from clcluster.cli.console import describe_devices, fact_printer, json_text

EXAMPLE = "Example: clcluster demo --device cpu"
_COMPONENTS = 8
_ITERATIONS = 10


def demo(device: options.Device = None, json: options.Json = False) -> None:
    """Cluster a photograph's colours, and time it beside scikit-learn."""
    from clcluster.runtime import select

    say, where = fact_printer(not json), describe_devices(select(device))
    say("Device", where)

    import numpy as np
    from sklearn.datasets import load_sample_image
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    from clcluster.cli.summaries import print_populations
    from clcluster.summaries import summarise

    pixels = load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32)
    say("Data", f"the {len(pixels):,} pixels of china.jpg, a photograph that scikit-learn ships")
    work = f"{_COMPONENTS} full-covariance Gaussians, {_ITERATIONS} iterations from one start, single precision"
    say("Work", work)

    by_brightness = np.array_split(pixels[np.argsort(pixels.sum(axis=1))], _COMPONENTS)
    settings: dict[str, Any] = {
        "n_components": _COMPONENTS,
        "max_iter": _ITERATIONS,
        "tol": 0,
        "reg_covar": 1.0,  # colours are whole numbers, so no component is narrower than one level
        "init_params": "random_from_data",  # the cheapest, where a release computes a start it does not use
        "means_init": np.array([band.mean(axis=0) for band in by_brightness]),
        "weights_init": np.full(_COMPONENTS, 1 / _COMPONENTS, np.float32),
        "precisions_init": np.tile(np.eye(3, dtype=np.float32) / 20**2, (_COMPONENTS, 1, 1)),
    }

    def timed(model: Any) -> tuple[Any, float]:
        started = time.perf_counter()
        return model.fit_predict(pixels), time.perf_counter() - started

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # tol=0 makes both do every iteration
        _, first = timed(clcluster.GaussianMixture(**settings, device=device))
        labels, warm = timed(clcluster.GaussianMixture(**settings, device=device))
        peer_labels, peer = timed(GaussianMixture(**settings))

    agreement = np.mean(labels == peer_labels)
    if json:
        seconds = {"first": first, "clcluster": warm, "scikit-learn": peer}
        print(json_text({"device": where, "work": work, "seconds": seconds, "agreement": agreement}))
        return
    print()
    print_populations(summarise(pixels, labels).populations, ["red", "green", "blue"])
    print()
    print(f"clcluster     {warm:7.3f} s  (first call {first:.3f} s, with building or loading the kernels)")
    print(f"scikit-learn  {peer:7.3f} s  ({peer / warm:.1f} times as long)")
    print(f"The two give the same label to {agreement:.2%} of the pixels.")
