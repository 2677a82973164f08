<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
// Inserts each listed row of positive weight in an empty hash table, by linear probing. Equal rows share a slot, which
// ends with their greatest (row + 1) ^ flip, whatever their order. slots[k] = the slot, or UINT_MAX if not inserted.
// `empty` is always 0. It is an argument because Mesa's Zink can give a literal 0 to an atomic as a float.
KERNEL void hash_insert(global const real *restrict rows, uint n_features, global const real *restrict weights,
                        global const uint *restrict list, uint n, uint flip, global uint *table, uint n_slots,
                        uint empty, global uint *restrict slots) {
    EACH(k, n) {
        const uint i = list[k], entry = (i + 1) ^ flip;
        slots[k] = UINT_MAX;
        if (!(weights[i] > 0)) continue;
        global const real *row = rows + row_start(i, n_features);
        ulong hash = 0;
        for (ulong f = 0; f < n_features; f++) {
            const real value = row[f * TILE];
            hash = (hash ^ (value == 0 ? 0 : as_${"uint" if real == "float" else "ulong"}(value))) * 0x9E3779B97F4A7C15UL;
            hash ^= hash >> 32;
        }
        for (uint slot = (hash * 0x9E3779B97F4A7C15UL) >> 32;; slot++) {
            slot &= n_slots - 1;
            const uint held = atomic_cmpxchg(table + slot, empty, entry);
            if (held != empty) {
                global const real *other = rows + row_start((held ^ flip) - 1, n_features);
                int same = 1;
                for (ulong start = 0; start < n_features && same; start += 16)
                    for (ulong f = start; f < min(start + 16, (ulong)n_features); f++)
                        same &= row[f * TILE] == other[f * TILE];
                if (!same) continue;
                if (entry > held) atomic_max(table + slot, entry);
            }
            slots[k] = slot;
            break;
        }
    }
}
