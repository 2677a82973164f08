"""`clcluster devices`, and the naming of devices in other commands' reports."""

import clcluster
from clcluster.cli.console import fact, print_table

EXAMPLE = "Example: clcluster devices"


def devices() -> None:
    """List the OpenCL devices, and say which one is used by default."""
    found = clcluster.devices()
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
    print(f"\nDefault: {describe(None)}")


def describe(selector: str | None) -> str:
    """The devices that a fit with this selector uses."""
    from clcluster.runtime import select

    return ", ".join(f"{device.name} ({device.kind}, id {device.id})" for device in select(selector))


def announce(device: str | None, precision: str, quiet: bool) -> None:
    """Say where a fit will run. A device that does not exist is refused here, even if `quiet`."""
    name = describe(device)
    if not quiet:
        print(fact("Device", f"{name}, {precision} precision"), flush=True)
