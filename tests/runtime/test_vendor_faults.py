"""What drivers that are not at hand are known to do."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from clcluster import SOM, DeviceError, MeanShift, sssim
from clcluster.core.errors import BuildError
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import force_profile, open_sessions
from clcluster.runtime.device_cache import DeviceCache
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.programs import Programs
from clcluster.runtime.selection import targets
from tests.fits import FIXED_ITERATIONS, blobs, mixture
from tests.rbm.reference import random_machine

JOBS = {
    "e_step": lambda X, **given: mixture(**given).fit(X).means_,
    "exact_argmin": lambda X, **given: SOM((2, 3), init=X[:6], n_epochs=1, **given).fit(X).codebook_,
    "kd_shift": lambda X, **given: MeanShift(bandwidth=2, max_iter=0, **given).fit(X).points_,
    "activate": lambda X, **given: random_machine(3, 4, **given).transform(X),
    "sssim": lambda X, **given: sssim(X[:600], **given),
}


@pytest.fixture
def counts(monkeypatch, force):
    """The launches of each kernel."""
    counts = Counter()
    force(NearestHeuristics, fused_max_sums=0)  # the fused kernel is one launch, of a tiny job
    for method in ("__call__", "repeat"):

        def counted(built, *arguments, launch=getattr(Kernel, method)):  # noqa: B008
            counts[built.name] += 1
            return launch(built, *arguments)

        monkeypatch.setattr(Kernel, method, counted)
    return counts


@pytest.mark.thorough
@FIXED_ITERATIONS
@pytest.mark.parametrize("kernel", JOBS)
@pytest.mark.parametrize(
    ("precision", "slowness"),
    [("single", {"unit_size": 1e-8}), ("double", {"slow_doubles": True})],
    ids=["weak", "doubles"],
)
def test_a_slow_device_gets_shorter_launches_and_the_same_answer(kernel, precision, slowness, counts, force):
    """A display's watchdog ends a long launch."""
    X = blobs(dtype=precision)
    expected, usual = JOBS[kernel](X, precision=precision), counts.pop(kernel)
    with force_profile(**slowness):
        force(RuntimeHeuristics, slow_doubles_factor=10**8)
        np.testing.assert_allclose(JOBS[kernel](X, precision=precision), expected, rtol=0, atol=1e-5)
    assert counts[kernel] >= 3 * usual


@pytest.mark.parametrize("repeated", [False, True])
def test_a_refused_launch_names_its_kernel(repeated):
    with pytest.raises(DeviceError, match=r"INVALID_WORK.*launch of 'probe' in groups of 65536"):
        launch_too_large_a_group(repeated)


def launch_too_large_a_group(repeated):
    with open_sessions(None) as (session,):
        kernel = Kernel(session.kernel("runtime/probe", np.dtype(np.float32))._kernel, 1 << 16, session.log)
        values = session.buffer("values", 4 << 16)
        return kernel.repeat(session.queue, 1, (values,), 0) if repeated else kernel(session.queue, 1, values)


def test_a_compiler_older_than_the_processor_gets_its_remedy(queue):
    with pytest.raises(BuildError, match=r"older than the processor\. Install a newer one"):
        Programs(queue.context, queue.device).kernel("#error unknown target CPU generic", "probe")


def test_mesas_rasteriser_is_opened_with_a_warning():
    (target, *_) = targets(None)
    with pytest.warns(UserWarning, match="65,535 passes"):
        DeviceCache(replace(target, device=replace(target.device, name="llvmpipe (LLVM 15.0.6, 256 bits)")))
