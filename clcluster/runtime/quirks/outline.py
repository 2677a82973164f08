"""Have PoCL compile a kernel's body once, in a function that the kernel calls.

PoCL copies a kernel into two or three entry points, and for a stored binary, wraps each in loops over the work-items.
It leaves a `noinline` function alone, unless that reaches a barrier or asks for its place in the launch.
"""

# A lone work-item waits for nobody and shares nothing.
_ALONE = """\
#define barrier(flags)
#define local
#define get_local_id(axis) ((size_t)0)
"""
_QUERIES = ("get_global_id", "get_global_offset", "get_global_size", "get_group_id", "get_num_groups")


def outlined(source: str, entry: str) -> str:
    """The same kernel, if its group is one work-item. Any other source is returned as it is."""
    before, found, rest = source.partition(f"KERNEL void {entry}(")
    if not found or "#define GROUP 1\n" not in before:
        return source
    if "local " in source and "atomic_" in source:  # atomics take no private memory
        return source
    signature, _, body = rest.partition(")")
    queries = [query for query in _QUERIES if query in source]
    places = "".join(f", size_t {query}_{axis}" for query in queries for axis in (0, 1))
    arguments = [argument.replace("*", " ").split()[-1] for argument in signature.split(",")]
    arguments += [f"{query}({axis})" for query in queries for axis in (0, 1)]
    # The call comes first, where no macro of the body's can touch it.
    return (
        f"{_ALONE}{before}static __attribute__((noinline)) void {entry}_body({signature}{places});\n"
        f"KERNEL void {entry}({signature}) {{ {entry}_body({', '.join(arguments)}); }}\n"
        + "".join(f"#define {query}(axis) ((axis) ? {query}_1 : {query}_0)\n" for query in queries)
        + f"static void {entry}_body({signature}{places}){body}"
    )
