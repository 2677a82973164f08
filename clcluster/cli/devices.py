"""`clcluster devices`, and the naming of devices in other commands' reports."""

from collections.abc import Sequence
from dataclasses import asdict

import clcluster
from clcluster.cli import options
from clcluster.cli.console import json_text, print_table

EXAMPLE = "Example: clcluster devices"


def devices(json: options.Json = False) -> None:
    """List the OpenCL devices, and say which one is used by default."""
    found = clcluster.devices()
    if json:
        print(json_text({"devices": [asdict(d) for d in found], "default": [d.id for d in chosen(None)]}))
        return
    print_table(
        ["id", "kind", "name", "vendor", "platform", "driver", "double", "memory"],
        [
            [
                *(device.id, device.kind, device.name, device.vendor, device.platform, device.driver),
                "yes" if device.fp64 else "no",
                f"{device.memory / 2**30:.1f} GiB",
            ]
            for device in found
        ],
        text_columns=7,
    )
    print(f"\nDefault: {describe(chosen(None))}")


def chosen(selector: str | None) -> "Sequence[clcluster.Device]":
    """The devices that a fit with this selector uses."""
    from clcluster.runtime import select

    return select(selector)


def describe(devices: "Sequence[clcluster.Device]") -> str:
    return ", ".join(f"{device.name} ({device.kind}, id {device.id})" for device in devices)
