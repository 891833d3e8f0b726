// A sample's power, re^2 + im^2, rounded as in float but without overflow or underflow.
//
// The square of a float needs one more exponent bit and no sign, so it fits in a uint, and compares as one:
//
//   float  | sign | exponent: 8 bits, bias 127 | fraction: 23 bits |
//   Power  |        exponent: 9 bits, bias 255 | fraction: 23 bits |
//
// 0 stands for zero and NaN, and UINT_MAX for infinity. Powers under 2^-252, of subnormal magnitudes, share the three
// lowest exponents and keep 19 fraction bits. Every `threshold` in the kernels is a Power, so it is already squared.
//
// Scans compare floats, which is faster, and fall back on `wide_power` only where those overflow or underflow.

// A fused multiply-add would round the power differently, and give other triggers.
#pragma OPENCL FP_CONTRACT OFF

// Not a typedef, so that the runtime reports the true type and the host can check arguments.
#define Power uint

// A float power is right from here up: a term that underflows, or is flushed to zero, is too small to change the sum.
#define SMALLEST_FLOAT_POWER 0x1p-100f

INLINE float float_power(float2 sample) { return sample.x * sample.x + sample.y * sample.y; }

// power * 2^exponent as a Power. `power` is a normal float.
INLINE Power to_power(float power, int exponent) { return as_uint(power) + ((uint)(128 + exponent) << 23); }

// The threshold as a float, clamped to the range in which float powers are right.
INLINE float float_threshold(Power threshold) {
    return as_float(clamp(threshold, to_power(SMALLEST_FLOAT_POWER, 0), to_power(FLT_MAX, 0)) - to_power(0, 0));
}

// The power at any magnitude. The parts are decoded with integers, since float arithmetic may flush subnormal numbers.
// Only a subnormal magnitude gives a scaled power under 2^46.
INLINE Power wide_power(float2 sample) {
    int2 bits = as_int2(sample) & INT_MAX;
    int larger = max(bits.x, bits.y);
    if (larger == 0 || larger >= as_int(INFINITY)) return larger == as_int(INFINITY) ? UINT_MAX : 0;
    // Oclgrind gets the maximum of a vector and a scalar wrong.
    int2 exponents = max(bits >> 23, (int2)1);
    int top = max(exponents.x, exponents.y);
    float2 significands = convert_float2(bits - ((exponents - 1) << 23));
    // The unit is the larger part's last place, 2^(top - 150). A part that is 2^40 times smaller adds nothing.
    float power = float_power(significands * as_float2((127 + max(exponents - top, (int2)-40)) << 23));
    return power < 0x1p46f ? 1 + ((as_uint(power) - as_uint(1.0f)) >> 4) : to_power(power, 2 * (top - 150));
}

INLINE Power power_of(float2 sample) {
    float power = float_power(sample);
    return power >= SMALLEST_FLOAT_POWER && power < INFINITY ? to_power(power, 0) : wide_power(sample);
}
