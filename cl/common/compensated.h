// Sums and products that keep their rounding errors, for about twice the working precision.

// The value is high + low.
typedef struct {
    real high;
    real low;
} Compensated;

// Adds by Knuth's two-sum: the rounding error goes into `low`.
INLINE Compensated add_exactly(Compensated sum, real value) {
#pragma OPENCL FP_CONTRACT OFF
    real high = sum.high + value;
    real taken = high - sum.high;
    Compensated result = {high, sum.low + ((sum.high - (high - taken)) + (value - taken))};
    return result;
}

INLINE Compensated add_product(Compensated sum, real a, real b) {
#pragma OPENCL FP_CONTRACT OFF
    real product = a * b;
    sum.low += product_error(a, b, product);
    return add_exactly(sum, product);
}

INLINE real rounded(Compensated sum) { return sum.high + sum.low; }
