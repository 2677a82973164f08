## Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a function of a seed and a counter,
## so the numbers do not depend on the launch shape or on how rows are split.
static inline uint4 philox(ulong seed, ulong row, uint column) {
    uint4 c = (uint4)((uint)row, (uint)(row >> 32), column, 0);
    uint key_low = (uint)seed, key_high = (uint)(seed >> 32);
    for (uint pass = 0; pass < 10; pass++) {
        c = (uint4)(mul_hi(0xCD9E8D57u, c.z) ^ c.y ^ key_low, 0xCD9E8D57u * c.z,
                    mul_hi(0xD2511F53u, c.x) ^ c.w ^ key_high, 0xD2511F53u * c.x);
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    return c;
}

// Uniform on (0, 1].
static inline real to_uniform(uint bits) {
    return ((real)bits + 0.5f) * 0x1p-32f;
}
