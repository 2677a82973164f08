"""`clcluster devices`: the OpenCL devices of this machine."""

from dataclasses import asdict

import clcluster
from clcluster.cli import options
from clcluster.cli.console import describe_devices, json_text, print_table

EXAMPLE = "Example: clcluster devices"


def devices(json: options.Json = False) -> None:
    """List the OpenCL devices, and say which one is used by default."""
    from clcluster.runtime import select

    found, default = clcluster.devices(), select()
    if json:
        print(json_text({"devices": [asdict(d) for d in found], "default": [d.id for d in default]}))
        return
    named = ["id", "kind", "name", "vendor", "platform", "driver"]
    rows = [
        [*(getattr(one, name) for name in named), "yes" if one.fp64 else "no", f"{one.memory / 2**30:.1f} GiB"]
        for one in found
    ]
    print_table([*named, "double", "memory"], rows, text_columns=7)
    print(f"\nDefault: {describe_devices(default)}")
