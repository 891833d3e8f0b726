// Branch-free sine, cosine and power of two on `lanes`. The polynomials are Chebyshev fits, good to 2e-15 in f64 and
// 5e-8 in f32.
//
// Defines:
//   SLOW_EXP2  optional: use the polynomial even for scalar floats, where exp2 is an instruction on GPUs

#if REAL_BITS == 64
// 1.5 x 2^MANTISSA_BITS. Adding it rounds a number to an integer, which is then in the sum's low bits.
#define ROUNDER REAL(6755399441055744.0)
#define MANTISSA_BITS 52
#define as_bits PASTE(as_, VECTOR(ulong))
#define LARGEST_EXPONENT REAL(900.0)
#else
#define ROUNDER REAL(12582912.0)
#define MANTISSA_BITS 23
#define as_bits PASTE(as_, VECTOR(uint))
#define LARGEST_EXPONENT REAL(100.0)
#endif
#define as_lanes PASTE(as_, lanes)

// The cosine and sine of 2 pi turns. The angle is reduced by half turns, each of which flips the signs. That flips the
// polynomials' errors too, so they have no mean, which would add up over N atoms while F grows only as the root of N.
INLINE void cos_sin_turns(lanes turns, lanes* cosine, lanes* sine) {
    lanes shifted = 2 * turns + ROUNDER, x = 2 * turns - (shifted - ROUNDER), x2 = x * x;
#if REAL_BITS == 64
    lanes s = -2.113362735205297e-05, c = -0.0001004164642205389;
    s = s * x2 + 0.0004659870158043378, c = c * x2 + 0.0019278700526981333;
    s = s * x2 - 0.0073703643265304155, c = c * x2 - 0.025806531975921563;
    s = s * x2 + 0.08214587881631043, c = c * x2 + 0.23533058831317874;
    s = s * x2 - 0.599264528825224, c = c * x2 - 1.3352627661817635;
    s = s * x2 + 2.5501640398618677, c = c * x2 + 4.058712126333295;
    s = s * x2 - 5.1677127800497855, c = c * x2 - 4.934802200543686;
    s = s * x2 + 3.1415926535897927, c = c * x2 + 0.9999999999999981;
#else
    lanes s = 0.077655912f, c = 0.21968242f;
    s = s * x2 - 0.59829041f, c = c * x2 - 1.33187297f;
    s = s * x2 + 2.55007739f, c = c * x2 + 4.05841079f;
    s = s * x2 - 5.16771008f, c = c * x2 - 4.93479280f;
    s = s * x2 + 3.14159264f, c = c * x2 + 0.99999995f;
#endif
    *cosine = as_lanes(as_bits(c) ^ (as_bits(shifted) << (REAL_BITS - 1)));
    *sine = as_lanes(as_bits(s * x) ^ (as_bits(shifted) << (REAL_BITS - 1)));
}

// 2^x and 2^-x for |x| <= LARGEST_EXPONENT, from the even and odd parts of one polynomial.
INLINE void bounded_powers_of_two(lanes x, lanes* power, lanes* inverse) {
#if REAL_BITS == 32 && WIDTH == 1 && !defined(SLOW_EXP2)
    // Scalar floats mean a GPU, which has an instruction for exp2.
    *power = exp2(x), *inverse = exp2(-x);
#else
    lanes shifted = x + ROUNDER, f = x - (shifted - ROUNDER), f2 = f * f;
#if REAL_BITS == 64
    lanes even = 7.072585949269223e-09, odd = 1.0208690299958306e-07;
    even = even * f2 + 1.321544258792169e-06, odd = odd * f2 + 1.5252657260200837e-05;
    even = even * f2 + 0.0001540353044173605, odd = odd * f2 + 0.0013333558230164974;
    even = even * f2 + 0.009618129107606888, odd = odd * f2 + 0.05550410866444772;
    even = even * f2 + 0.24022650695910097, odd = odd * f2 + 0.69314718055995;
#else
    lanes even = 0.00015461445f, odd = 0.0013400428f;
    even = even * f2 + 0.0096180567f, odd = odd * f2 + 0.055503272f;
    even = even * f2 + 0.24022651f, odd = odd * f2 + 0.69314721f;
#endif
    even = even * f2 + 1;
    *power = as_lanes(as_bits(even + odd * f) + (as_bits(shifted) << MANTISSA_BITS));
    *inverse = as_lanes(as_bits(even - odd * f) - (as_bits(shifted) << MANTISSA_BITS));
#endif
}

// 2^x and 2^-x, with x clamped to that range.
INLINE void powers_of_two(lanes x, lanes* power, lanes* inverse) {
    x = x > LARGEST_EXPONENT ? (lanes)LARGEST_EXPONENT : x;
    bounded_powers_of_two(x < -LARGEST_EXPONENT ? (lanes)-LARGEST_EXPONENT : x, power, inverse);
}

// 2^x. It is exactly 0 below -LARGEST_EXPONENT, well before slow subnormal numbers, and stays finite above.
INLINE lanes power_of_two(lanes x) {
    lanes power, inverse;
    bounded_powers_of_two(x > LARGEST_EXPONENT ? (lanes)LARGEST_EXPONENT : x, &power, &inverse);
    return x < -LARGEST_EXPONENT ? (lanes)0 : power;
}
