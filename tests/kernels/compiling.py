"""`--compile`: choose which of the launched kernels go to which compiler, and report what those find."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass, replace
from typing import NamedTuple

from clcluster.runtime.fragments import Instruction
from clcluster.runtime.matrix_units import FAMILIES, instruction
from clcluster.runtime.source import render
from tests.kernels import compilers

AMD_CHIPS = ("gfx906", "gfx1030")  # waves of 64 and of 32
INTEL_CHIPS = {False: "tgllp", True: "skl"}  # by whether the kernel may use doubles, which the first lacks


class Rendered(NamedTuple):
    source: str
    name: str
    form: str
    """ "cpu", "gpu", "simulated" for simulated matrix units, or the name of a family of real ones."""
    doubles: bool
    local_memory: int
    """What its profile allows."""
    features: tuple[str, ...] = ()
    """What sets it apart from the kernel's other sources: the branches that it takes, or a family's operands."""


class _Lacking(Exception):
    """A family has not got an instruction."""


def forms_of(launch, source, branches):
    """A launched source. If it simulates matrix units, then also its real form, for each family that has those."""
    name, profile, doubles = launch.name, launch.profile, launch.may_use_doubles
    simulated = False
    for family_name, family in FAMILIES.items():
        operands = set()
        try:
            values = {key: _made_real(value, family_name, operands) for key, value in launch.values.items()}
        except _Lacking:
            continue
        if values != launch.values:
            simulated, real = True, replace(profile, tensor_cores=family_name, ptx=family.make == "nvidia")
            text = render(name, real, launch.dtype, launch.group_size, **values)
            yield Rendered(text, name, family_name, doubles, profile.local_memory, (launch.dtype.name, *operands))
    form = "simulated" if simulated else profile.kind
    features = (launch.dtype.name, *(f"{branch.file}:{branch.number}" for branch in branches))
    yield Rendered(source, name, form, doubles, profile.local_memory, features)


def _made_real(value, family, operands):
    """A template's value, with the family's own instructions for simulated ones. Their kinds go into `operands`."""
    if isinstance(value, Instruction):
        if not value.simulated:
            return value
        for kind, own in FAMILIES[family].instructions.items():
            if (own.code, own.terms) == (value.code, value.terms):
                operands.add(kind)
                return instruction(family, kind)
        raise _Lacking
    if is_dataclass(value):
        made = {field.name: _made_real(getattr(value, field.name), family, operands) for field in fields(value)}
        return value if all(made[name] is getattr(value, name) for name in made) else replace(value, **made)
    return value


def representatives(sources):
    """Each kernel's longest source in each form, and then those that have a feature which no longer one has."""
    seen, chosen = set(), []
    for rendered in sorted(sources, key=lambda rendered: (-len(rendered.source), rendered.source)):
        if new := {(rendered.name, rendered.form, feature) for feature in rendered.features} - seen:
            seen |= new
            chosen.append(rendered)
    return chosen


def plan(sources):
    """(source, make, chip) for each compilation. The strict check, which has neither, is quick and takes them all."""
    # A source that several profiles share is held to the strictest.
    strictest = sorted(sources, key=lambda rendered: (rendered.doubles, rendered.local_memory), reverse=True)
    distinct = {(rendered.source, rendered.form): rendered for rendered in strictest}.values()
    jobs, on_intel = [(rendered, "", "") for rendered in distinct if rendered.form not in FAMILIES], set()
    for rendered in representatives(distinct):
        if family := FAMILIES.get(rendered.form):
            jobs += [(rendered, family.make, chip) for chip in family.chips]
        elif rendered.form == "gpu":
            jobs += [(rendered, "amd", chip) for chip in AMD_CHIPS]
            if (rendered.name, rendered.doubles) not in on_intel:  # it takes three times as long as AMD's
                on_intel.add((rendered.name, rendered.doubles))
                jobs.append((rendered, "intel", INTEL_CHIPS[rendered.doubles]))
    return [job for job in jobs if job[1] in ("", *compilers.COMPILERS)]


def compile_one(rendered, make="", chip=""):
    """The fault, if there is one, and the figures, if the compiler gives any."""
    try:
        if not make:
            return compilers.check_portable(rendered.source, rendered.doubles), None
        figures = compilers.COMPILERS[make](rendered.source, chip)
    except compilers.Rejected as error:
        return str(error), None
    if figures and figures.local_memory > rendered.local_memory:
        return f"{figures.local_memory} bytes of local memory, of {rendered.local_memory} allowed", figures
    return None, figures


def compile_all(cases):
    """The lines of a report, and the faults. `cases` has the test that launched each source."""
    jobs = plan(cases)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        results = list(zip(jobs, threads.map(lambda job: compile_one(*job), jobs), strict=True))
    chips = sorted({(make, chip) for _, make, chip in jobs})
    counts = (f"{sum(job[1:] == target for job in jobs)} {target[1] or 'as strict OpenCL C'}" for target in chips)
    lines = [f"Sources compiled: {', '.join(counts)}."]
    if not compilers.HAS_INTEL:
        lines.append("Intel's compiler is skipped: it is for x86-64.")
    lines += _table([(rendered.name, chip, figures) for (rendered, _, chip), (_, figures) in results if figures])
    return lines, [
        f"{rendered.name}, as launched by {cases[rendered]}, for {chip or 'any device'}: {fault}"
        for (rendered, _, chip), (fault, _) in results
        if fault
    ]


def unused_instructions(sources):
    """Those in FAMILIES that are in none of the sources."""
    found = {(rendered.form, feature) for rendered in sources for feature in rendered.features}
    return [
        (name, kind) for name, family in FAMILIES.items() for kind in family.instructions if (name, kind) not in found
    ]


def _table(results):
    """The most that any form of a kernel takes, for those that take much."""
    yield f"{'':28}{'chip':8}{'registers':>10}{'spilled':>10}{'private B':>10}{'local B':>10}"
    for name, chip in sorted({result[:2] for result in results}):
        forms = [figures for *target, figures in results if target == [name, chip]]
        most = compilers.Figures(*map(max, zip(*forms, strict=True)))
        if most.registers > 128 or most.private_memory or most.local_memory > 16 << 10:
            yield f"{name:28}{chip:8}" + "".join(f"{figure:10}" for figure in most)
