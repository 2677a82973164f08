// The place of `row` among the k neighbours of `other`, or k if it is none of them.
static inline uint place_among(global const int *neighbours, uint k, uint other, int row) {
    uint place = k;
    for (uint m = 0; m < k; m++) place = neighbours[other * k + m] == row ? m : place;
    return place;
}
