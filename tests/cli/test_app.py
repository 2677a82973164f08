import json
import re
import subprocess
import sys

import pytest

import clcluster


@pytest.mark.parametrize(
    "command", ["devices", "demo", "check", "tune", "gmm", "som", "meanshift", "rbm", "sssim", "predict"]
)
def test_help_has_an_example_and_loads_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "clcluster", command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"Example: clcluster {command}" in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pyarrow", "pyopencl", "sklearn", "matplotlib"}


def test_version(run):
    assert run("--version") == (0, f"clcluster {clcluster.__version__}\n", "")


def test_no_arguments_lists_the_commands(run):
    assert re.search(r"devices.*demo.*gmm", run().out, re.DOTALL)


def test_a_usage_error_is_one_line_and_the_exit_status():
    done = subprocess.run([sys.executable, "-m", "clcluster", "gnn"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"clcluster: error: No such command 'gnn'.*\n", done.stderr)


def test_devices(run):
    status, out, err = run("devices")
    assert (status, err) == (0, "")
    for device in clcluster.devices():
        assert re.search(rf"^{device.id} +{device.kind} +{re.escape(device.name)} .* GiB$", out, re.MULTILINE)
    assert "\nDefault: " in out


def test_devices_as_json(run):
    listed = json.loads(run("devices", "--json").out)
    assert [(one["id"], one["name"]) for one in listed["devices"]] == [(d.id, d.name) for d in clcluster.devices()]
    assert set(listed["default"]) <= {device.id for device in clcluster.devices()}


@pytest.mark.parametrize(("arguments", "status"), [("gmm", 2), ("gmm absent.csv -k 2 -o out", 1)])
def test_a_mistake_is_a_json_document_too(run, arguments, status):
    outcome = run(*arguments.split(), "--json")
    assert (outcome.status, outcome.err) == (status, f"clcluster: error: {json.loads(outcome.out)['error']}\n")


def test_a_fault_of_the_program_is_one_line_too(run, monkeypatch):
    monkeypatch.setattr(clcluster, "devices", lambda: {}["gpu"])
    status, _, err = run("devices")
    assert status == 1
    assert re.fullmatch(r"clcluster: error: unexpected KeyError: 'gpu'. .*python -X dev.*\n", err)


def test_advice_on_drivers_is_printed_whole(run, monkeypatch):
    def no_driver():
        raise clcluster.DeviceError("No driver.\n  AMD: this\n  Intel: that")

    monkeypatch.setattr(clcluster, "devices", no_driver)
    assert run("devices") == (1, "", "clcluster: error: No driver.\n  AMD: this\n  Intel: that\n")


def test_an_interrupt_is_quiet(run, monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr(clcluster, "devices", interrupted)
    status, out, err = run("devices")
    assert (status, out, err.strip()) == (130, "", "")


def test_demo_agrees_with_scikit_learn(run):
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    assert re.search(r"^Device: .*^8 populations.*^clcluster .*first call.*^scikit-learn ", out, re.S | re.M)
    assert float(re.search(r"same label to ([\d.]+)%", out)[1]) > 99
