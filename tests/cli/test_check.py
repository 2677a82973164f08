import getpass
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import clcluster
from clcluster.check import system_info, worker
from clcluster.check.comparison import Comparison
from clcluster.runtime import select
from tests.processes import ROOT


@pytest.mark.thorough
def test_the_report_names_the_software_the_device_and_each_error(run):
    status, out, err = run("check", "sssim")
    (device,) = select()
    assert (status, err) == (0, "")
    for text in (f"clcluster {clcluster.__version__}", "pyopencl", device.name, device.driver, "local_memory="):
        assert text in out
    assert re.search(r"^sssim_28 +single +recording +scores +\d\.\de-0[678] +1e-05  ok$", out, re.M)
    assert re.search(rf"^Verdict: +PASSED: {12 if device.fp64 else 6} comparisons", out, re.M)


def test_json_and_a_device_without_doubles(run, monkeypatch):
    def outcomes(device, wanted):
        for name, precision in wanted:
            yield worker.CaseOutcome(name, precision, [Comparison("means", float("nan") if "1d" in name else 0, 1e-4)])

    (device,) = select()
    hardware = system_info.hardware(device)
    monkeypatch.setattr("clcluster.runtime.select", lambda _: [replace(device, fp64=False)])
    monkeypatch.setattr(system_info, "hardware", lambda _: hardware)
    monkeypatch.setattr(worker, "run_cases", outcomes)
    status, out, _ = run("check", "--json")
    (report,) = json.loads(out)["devices"]
    assert (status, json.loads(out)["passed"]) == (1, False)
    assert {case["precision"] for case in report["cases"]} == {"single"}
    (failed,) = (case for case in report["cases"] if not case["passed"])
    assert failed["comparisons"] == [{"quantity": "means", "error": None, "tolerance": 1e-4, "passed": False}]


@pytest.mark.parametrize(
    ("arguments", "status", "said"), [("dbscan", 2, "meanshift"), ("--device voodoo", 1, "Present")]
)
def test_a_mistake_names_the_choices(run, arguments, status, said):
    outcome = run("check", *arguments.split())
    assert (outcome.status, outcome.out) == (status, "")
    assert said in outcome.err


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("error: /home/a b/.cache/pocl/temp.cl:3:5: no", "error: .../temp.cl:3:5: no"),
        (r"C:\Users\someone\Temp\OCL1.cl(3): error", ".../OCL1.cl(3): error"),
        ("No such file: '/data/secret/x.bin'", "No such file: '.../x.bin'"),
        ("owned by someone", "owned by USER"),
        ("x = a/b/c + f(y)/2 / 3;  // and/or", "x = a/b/c + f(y)/2 / 3;  // and/or"),
    ],
)
def test_messages_lose_folders_and_the_users_name(message, shown, monkeypatch):
    monkeypatch.setenv("HOME", "/home/a b")
    monkeypatch.setattr(getpass, "getuser", lambda: "someone")
    assert system_info.anonymous(message) == shown


def test_a_case_that_hangs_is_ended():
    outcomes = worker.run_cases(select()[0], [("sssim_7", "single")] * 2, timeout=0.001)
    assert [outcome.failure for outcome in outcomes] == ["No answer in 0.001 seconds."] * 2


PLANTED = {
    "kernels_cl/nearest/prepare_centres.cl": ("? constant_term :", "? constant_term * 1.01f :"),  # only in large jobs
    "kernels_cl/meanshift/hash_insert.cl": ("KERNEL void", "#error planted\nKERNEL void"),
    "clcluster/rbm/shuffling.py": ("    session, every = ", "    __import__('os').abort()\n    session, every = "),
}


@pytest.mark.thorough
def test_a_wrong_answer_a_failed_build_and_a_crash_are_each_reported(tmp_path):
    for folder in ("clcluster", "kernels_cl", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name, (right, wrong) in PLANTED.items():
        text = (tmp_path / name).read_text()
        assert right in text
        (tmp_path / name).write_text(text.replace(right, wrong))
    command = [sys.executable, "-m", "clcluster", "check", "som", "meanshift", "rbm", "sssim"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    for pattern in (
        r"som_5x6 +single .* ok$",
        r"som_large_48d +single +NumPy +winners .* FAILED$",
        r"mean_shift_2d .* FAILED\n +BuildError: The kernel 'hash_insert' did not build.*\n(.*\n)*.*#error planted",
        r"rbm_random .* FAILED\n +The process ended \(Abort",
        r"rbm_large +single .* ok$",
        r"sssim_large +single .* ok$",
        r"Verdict: +FAILED: som_large_4d, .*mean_shift_2d, .*rbm_random\. ",
    ):
        assert re.search(f"^{pattern}", done.stdout, re.M), f"{pattern}\n{done.stdout}"
    assert not re.search(r"\s/\w+/", done.stdout)
