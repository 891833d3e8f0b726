// product_error(a, b, product): the exact a * b - product, where `product` is the rounded a * b. It takes scalars and
// vectors. The caller must turn FP_CONTRACT off.
//
// Defines:
//   EMULATED_FMA  set if the device does a float's fma in software, which is far slower than the products below

#if REAL_BITS == 32 && defined(EMULATED_FMA)
// Dekker's product (1971). Veltkamp's split into halves of 12 bits is scaled by 2^-12, so that it cannot overflow.
#define high_half(a) (0x1p12f * ((a) * 0x1.001p0f - ((a) * 0x1.001p0f - (a) * 0x1p-12f)))
#define low_half(a) ((a) - high_half(a))
#define product_error(a, b, product)                                                                     \
    (high_half(a) * high_half(b) - (product) + high_half(a) * low_half(b) + low_half(a) * high_half(b) + \
     low_half(a) * low_half(b))
#else
#define product_error(a, b, product) fma(a, b, -(product))
#endif
