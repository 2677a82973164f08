## What the kernels of this folder share. They work on a piece of a file, whose values are stored column after column,
## `pitch` reals apart. A work-group takes one segment of its events.
#define NO_TABLE UINT_MAX
#define COLUMN_AT(columns, column, first) (*(global vec *)((columns) + (ulong)(column) * pitch + (first)))
#define FOR_OWN_VECTORS(first) \
    for (uint first = (uint)get_group_id(0) * SEGMENT + (uint)get_local_id(0) * WIDTH; first < min(((uint)get_group_id(0) + 1) * SEGMENT, n_events); first += GROUP * WIDTH)
#define FOR_OWN_EVENTS(event) \
    for (uint event = (uint)get_group_id(0) * SEGMENT + (uint)get_local_id(0); event < min(((uint)get_group_id(0) + 1) * SEGMENT, n_events); event += GROUP)
