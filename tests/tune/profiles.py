from dataclasses import replace

from clcluster.runtime import Profile, open_sessions, release_resources

GPU = Profile("gpu", 40, 1024, 48 << 10, 8 << 30, 2 << 30, fp64=True, many_registers=True, device_units=40)
CPU = replace(GPU, kind="cpu", compute_units=4, device_units=4)


def profile_in_use():
    release_resources()
    with open_sessions(None) as (session, *_):
        return session.profile
