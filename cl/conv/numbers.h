// How a layer's values are loaded and stored. Sums and packed weights are `number`s: floats, or integers from which the
// zero points have been taken, so that padding is 0 in both.
// Defines: ARITHMETIC, INPUT, WEIGHT and OUTPUT (types), HAS_LONG_SUMS, WIDTH, IS_ALIGNED (vectors lie at multiples of
// their size).

#define SINGLE 0
#define HALF 1
#define INTEGER 2
#define LINEAR 3
#define FIXED_POINT 4
#define IS_FLOAT (ARITHMETIC <= HALF)

#if IS_FLOAT
#define number float
#define BIAS float
#elif HAS_LONG_SUMS
#define number long
#define BIAS int
#else
#define number int
#define BIAS int
#endif
#define numbers VECTOR(number)

typedef union {
    numbers all;
    number part[WIDTH];
} Numbers;

typedef struct {
    float slope, low, high;  // of the activation; for integers the bounds below, less the output's offset
    int input_offset, output_offset, scale, shift;
    int least, greatest;  // of an integer output
    int safe_bias;        // the largest that fits an int together with any sum
} Formula;

// For integers only.
typedef struct {
    float multiplier;
    int weight_offset;
} PerFilter;

// The first parameters of every plan's kernel. `residual` may be null.
#define LAYER_PARAMETERS(weight_type)                                                                               \
    global OUTPUT *restrict output, global const INPUT *restrict input, global const weight_type *restrict weights, \
        global const BIAS *restrict bias, global const OUTPUT *restrict residual,                                   \
        global const PerFilter *restrict per_filter, Formula formula, Geometry g

// The types that arrays are moved as, and their sizes.
#if ARITHMETIC == SINGLE
#define INPUT_BYTES 4
#elif ARITHMETIC == HALF
#define INPUT_BYTES 2
#else
#define INPUT_BYTES 1
#endif
#if ARITHMETIC == HALF
#define input_bits ushort
#define output_bits ushort
#else
#define input_bits INPUT
#define output_bits OUTPUT
#endif
#define OUTPUT_BYTES (ARITHMETIC == INTEGER ? 4 : INPUT_BYTES)

// NVIDIA splits vload, so aligned vectors go through a pointer; the driver promises no alignment beyond 16 bytes.
#if IS_ALIGNED && WIDTH * INPUT_BYTES <= 16
#define load_bits(source) (*(global const VECTOR(input_bits)*)(source))
#else
#define load_bits(source) load_lanes((global const input_bits*)(source))
#endif

// POCL splits vstore into quarters, which a vector that claims less alignment avoids.
#if defined(__x86_64__)
typedef numbers __attribute__((aligned(4))) loose_numbers;
#define store_numbers(value, space, pointer) (*(space loose_numbers*)(pointer) = (value))
#else
#define store_numbers(value, space, pointer) store_lanes(value, pointer)
#endif

// NVIDIA also stores at most four lanes at a time, so narrow ones are joined first.
#define JOIN(narrow) upsample((narrow).odd, (narrow).even)
INLINE void store_bits(VECTOR(output_bits) bits, global OUTPUT* target) {
#if !IS_ALIGNED && ARITHMETIC == SINGLE
    store_numbers(bits, global, target);
#elif !IS_ALIGNED || WIDTH * OUTPUT_BYTES > 16
    store_lanes(bits, (global output_bits*)target);
#elif WIDTH == 16
    *(global uint4*)target = JOIN(JOIN(as_uchar16(bits)));
#elif WIDTH == 8 && OUTPUT_BYTES == 1
    *(global uint2*)target = JOIN(JOIN(as_uchar8(bits)));
#elif WIDTH == 8
    *(global uint4*)target = JOIN(bits);
#else
    *(global VECTOR(output_bits)*)target = bits;
#endif
}

#if ARITHMETIC == SINGLE
#define load_value(pointer, offset) (*(pointer))
#define to_numbers(bits, offset) (bits)
#define store_value(value, pointer) (*(pointer) = (value))
#define store_values store_bits
#elif ARITHMETIC == HALF
#define load_value(pointer, offset) vload_half(0, pointer)
#define store_value(value, pointer) vstore_half_rte(value, 0, pointer)

// POCL 3.1 takes a vector of halves to be aligned, so they go through a variable that is.
INLINE numbers to_numbers(VECTOR(ushort) bits, int offset) { return VECTOR(vload_half)(0, (const half*)&bits); }

INLINE void store_values(numbers values, global half* target) {
    VECTOR(ushort) bits;
    PASTE(VECTOR(vstore_half), _rte)(values, 0, (half*)&bits);
    store_bits(bits, target);
}
#else
#define load_value(pointer, offset) ((number)(*(pointer)) + (offset))
#define to_numbers(bits, offset) (PASTE(convert_, numbers)(bits) + (offset))
#endif
#define load_values(pointer, offset) to_numbers(load_bits(pointer), offset)
#define load_numbers(pointer) PASTE(as_, numbers)(load_aligned((global const float*)(pointer)))
