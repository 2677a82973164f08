## Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a function of a seed and a counter,
## so the numbers do not depend on the launch shape or on how rows are split.
static inline uint4 philox(ulong seed, ulong row, uint column) {
    uint x = (uint)row, y = (uint)(row >> 32), z = column, w = 0;
    uint key_low = (uint)seed, key_high = (uint)(seed >> 32);
    for (uint pass = 0; pass < 10; pass++) {
        const ulong first = 0xD2511F53ul * x, second = 0xCD9E8D57ul * z;  // PoCL's mul_hi works in 16-bit pieces
        x = (uint)(second >> 32) ^ y ^ key_low;
        y = (uint)second;
        z = (uint)(first >> 32) ^ w ^ key_high;
        w = (uint)first;
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    return (uint4)(x, y, z, w);
}

// Uniform on (0, 1].
static inline real to_uniform(uint bits) {
    return ((real)bits + 0.5f) * 0x1p-32f;
}
