"""Have PoCL compile a kernel's body once, in a function that the kernel calls: see outline.mako.

PoCL otherwise copies the body into two or three entry points, and compiles each.
"""

from clcluster.runtime.source import parameters_of, template

_QUERIES = ("get_global_id", "get_global_offset", "get_global_size", "get_group_id", "get_num_groups")


def outlined(source: str, entry: str) -> str:
    """The same kernel, if its group is one work-item. Any other source is returned as it is."""
    if f"KERNEL void {entry}(" not in source or "#define GROUP 1\n" not in source:
        return source
    if "local " in source and "atomic_" in source:  # local arrays would become private, which atomics do not take
        return source
    parameters = parameters_of(source, entry)
    wrapped: str = template("/runtime/quirks/outline.mako").render(
        source=source,
        entry=entry,
        parameters=", ".join(parameters),
        arguments=", ".join(parameter.replace("*", " ").split()[-1] for parameter in parameters),
        queries=[query for query in _QUERIES if query in source],
    )
    return wrapped
