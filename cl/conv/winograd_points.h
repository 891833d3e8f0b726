// Winograd's F(4, 3) evaluates polynomials at six points: 0, NEAR, -NEAR, FAR, -FAR and infinity. These two values give
// smaller rounding errors than the usual 1 and 2, and their products are still exact floats.

#define NEAR 0.625f
#define FAR 1.5f
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)

// Entry (point, i) of the 6 x 3 matrix G that transforms a filter's three taps.
INLINE float filter_transform(int point, int i) {
    if (point == 0) return i == 0 ? 1 / (NEAR_2 * FAR_2) : 0;
    if (point == 5) return i == 2;
    float at = (point < 3 ? NEAR : FAR) * (point % 2 ? 1 : -1), other = point < 3 ? FAR_2 : NEAR_2;
    return (i == 0 ? 1 : i == 1 ? at : at * at) / (2 * at * at * (at * at - other));
}
