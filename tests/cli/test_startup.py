"""What the command's own process imports, and that what it postpones still works."""

import numpy as np

from tests.processes import run_python
from tests.study.tubes import events, save_tube


def test_a_map_of_an_fcs_file_imports_no_other_algorithm_and_no_statistics(tmp_path):
    save_tube(tmp_path / "a.fcs", events(np.random.default_rng(0))[1])
    code = f"""
        import sys
        from clcluster.cli import main
        sys.argv[1:] = ["som", r"{tmp_path}/a.fcs", "--shape", "2x2", "-qo", r"{tmp_path}/out"]
        assert main() == 0
        print(*sys.modules)
    """
    loaded = set(run_python(code).stdout.split())
    assert "clcluster.som" in loaded
    assert not loaded & {
        "scipy.stats.distributions",
        "scipy.optimize",
        "matplotlib",
        "clcluster.rbm",
        "sklearn.metrics",
    }


def test_a_postponed_package_is_whole_however_it_is_reached():
    code = """
        import gc
        from concurrent.futures import ThreadPoolExecutor
        from clcluster.cli import startup
        usual = gc.get_threshold()
        with startup.own_process():
            import scipy.special, scipy.stats, sklearn.base
            from scipy.stats.contingency import margins
            from scipy.sparse.linalg import eigsh
            assert list(ThreadPoolExecutor(4).map(lambda _: scipy.special.expit(0), range(4))) == [0.5] * 4
            assert scipy.stats.norm.cdf(0) == 0.5 and not hasattr(scipy.stats, "no_such_name")
            startup.imports_are_done()
            assert gc.get_threshold() == usual
    """
    assert run_python(code).stderr == ""
