## EACH(k, n) { ... } runs its body for every k below n. A CPU's work-item takes many, since starting one is slow.
#define ITEMS ${items}
#define EACH(k, n) for (uint k = get_global_id(0) * ITEMS, k_end = min(k + ITEMS, n); k < k_end; k++)
