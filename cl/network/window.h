// A window that slides over images, what a pool makes of the values under it, and the taps of a resampling.

enum { LARGEST, SUM, MEAN };

// Pairs are (height, width).
typedef struct {
    int size[2], out_size[2], window[2], strides[2], dilations[2], pads[2];
    int counted_from[2], counted_to[2];  // the coordinates whose taps a mean counts
    uint channels, vectors, run;
    float divisor;  // of a sum
} Pool;

// The first of a window's taps, and the end of them, that lie from `from` up to `to` along an axis.
INLINE int2 taps_within(const Pool* pool, int axis, int origin, int from, int to) {
    int2 distances = max((int2)(from - origin, to - origin), (int2)0);
    int dilation = pool->dilations[axis];
    if (dilation > 1) distances = (distances + (dilation - 1)) / dilation;
    return min(distances, (int2)pool->window[axis]);
}

// What a mean divides by, for the window whose first tap is at (top, left).
INLINE float counted_taps(const Pool* pool, int top, int left) {
    int2 down = taps_within(pool, 0, top, pool->counted_from[0], pool->counted_to[0]);
    int2 across = taps_within(pool, 1, left, pool->counted_from[1], pool->counted_to[1]);
    return (float)(down.y - down.x) * (across.y - across.x);
}

typedef struct {
    int index;
    float weight;
} Tap;
