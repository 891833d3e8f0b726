// Numbers as sums of two floats, good to about 45 bits, for phases of millions of turns without f64.

typedef struct {
    lanes high;
    lanes low;
} Pair;

// The low parts are in the table after that of the high parts.
INLINE Pair load_pair(global const float* high, uint pitch) {
    Pair pair = {load_lanes(high), load_lanes(high + pitch)};
    return pair;
}

INLINE Pair exact_product(lanes a, lanes b) {
#pragma OPENCL FP_CONTRACT OFF
    lanes high = a * b;
    Pair product = {high, product_error(a, b, high)};
    return product;
}

INLINE Pair times(Pair a, Pair b) {
    Pair product = exact_product(a.high, b.high);
    product.low = a.high * b.low + (a.low * b.high + product.low);
    return product;
}

// coefficient * value less its whole turns, of which there must be fewer than 2^22. The coefficient is a pair too.
INLINE lanes term(float2 coefficient, Pair value) {
    return add_turns(coefficient.y * value.high, (lanes)coefficient.x, value.high, value.low);
}

// a - b, rounded once they have cancelled.
INLINE lanes difference(Pair a, float2 b) { return (a.high - b.x) + (a.low - b.y); }
