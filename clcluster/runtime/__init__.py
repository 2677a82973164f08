"""Devices, programs, buffers and transfers. Nothing here knows an algorithm."""

from clcluster.runtime.device_cache import release_resources
from clcluster.runtime.discovery import Device, devices
from clcluster.runtime.profile import SEGMENT, Profile
from clcluster.runtime.selection import DeviceSelector, context, force_profile, select
from clcluster.runtime.session import Session, open_sessions

__all__ = [
    "SEGMENT",
    "Device",
    "DeviceSelector",
    "Profile",
    "Session",
    "context",
    "devices",
    "force_profile",
    "open_sessions",
    "release_resources",
    "select",
]
