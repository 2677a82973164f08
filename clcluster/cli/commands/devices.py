"""`clcluster devices`: the OpenCL devices of this machine."""

from dataclasses import asdict

import clcluster
from clcluster.cli import options
from clcluster.cli.console import describe_devices, json_text, print_table

EXAMPLE = "Example: clcluster devices"


def devices(json: options.Json = False) -> None:
    """List the OpenCL devices, and say which one is used by default."""
    found, default = clcluster.devices(), options.chosen_devices(None)
    if json:
        print(json_text({"devices": [asdict(d) for d in found], "default": [d.id for d in default]}))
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
    print(f"\nDefault: {describe_devices(default)}")
