// A sample's power, re^2 + im^2, rounded as in float but without overflow or underflow.
//
// The square of a float needs one more exponent bit, and no sign. So a Power is a uint with 9 bits of exponent, biased
// by 255, above 23 bits of fraction, and powers compare as integers. 0 stands for zero and NaN, and UINT_MAX for
// infinity. Powers under 2^-252, of subnormal magnitudes, share the three lowest exponents and keep 19 fraction bits.
//
// Scans compare floats, which is quicker, and come back to `wide_power` only where those were out of range.

// A fused multiply-add would round the power differently, and give other triggers.
#pragma OPENCL FP_CONTRACT OFF

// A macro, so that the runtime reports the type of a kernel's argument.
#define Power uint

// From here on, a square that underflows is too small to change the sum, also on a device that flushes it to zero.
#define SMALLEST_FLOAT_POWER 0x1p-100f

INLINE float float_power(float2 sample) { return sample.x * sample.x + sample.y * sample.y; }

// power * 2^exponent, for a normal float.
INLINE Power widened(float power, int exponent) { return as_uint(power) + ((uint)(128 + exponent) << 23); }

// The float power that a sample must pass in order to be above `limit` and in range.
INLINE float float_limit(Power limit) {
    return as_float(clamp(limit, widened(SMALLEST_FLOAT_POWER, 0), widened(FLT_MAX, 0)) - widened(0, 0));
}

// Takes the sample apart as integers, since a device may flush subnormal numbers in any arithmetic.
INLINE Power wide_power(float2 sample) {
    int2 bits = as_int2(sample) & INT_MAX;
    int larger = max(bits.x, bits.y);
    if (larger == 0 || larger >= as_int(INFINITY)) return larger == as_int(INFINITY) ? UINT_MAX : 0;
    // Oclgrind gets the maximum of a vector and a scalar wrong.
    int2 exponents = max(bits >> 23, (int2)1);
    int top = max(exponents.x, exponents.y);
    float2 significands = convert_float2(bits - ((exponents - 1) << 23));
    // In units of the larger part's last place. A part that is 2^40 times smaller adds nothing.
    float power = float_power(significands * as_float2((127 + max(exponents - top, (int2)-40)) << 23));
    return power < 0x1p46f ? 1 + ((as_uint(power) - as_uint(1.0f)) >> 4) : widened(power, 2 * (top - 150));
}

INLINE Power power_of(float2 sample) {
    float power = float_power(sample);
    return power >= SMALLEST_FLOAT_POWER && power < INFINITY ? widened(power, 0) : wide_power(sample);
}
