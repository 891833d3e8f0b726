// Loads and stores a layer's values. `number` is the type of a sum, and `numbers` a vector of WIDTH of them. Integers
// have their zero point subtracted as they are loaded (`offset` is its negative), so padding is 0 in every arithmetic.
// Only implicit_gemm.h loads them as stored: it pads with the zero point, and corrects the sums in store.h.
//
// Defines:
//   ARITHMETIC              one of the five values below
//   INPUT, WEIGHT, OUTPUT   the types of the arrays
//   HAS_LONG_SUMS           1 if an integer sum can overflow an int
//   IS_ALIGNED              1 if every vector in the input and the output lies at a multiple of its size
//   HAS_SM80                optional: 1 for the instructions of NVIDIA's compute capability 8.0
//   MAY_OVERWRITE_RESIDUAL  optional: 1 if `output` may be `residual`. The kernel must then store each output once.

#define SINGLE 0       // f32
#define HALF 1         // f16, summed in f32
#define INTEGER 2      // bytes to int
#define QLINEAR 3      // bytes to bytes, requantized by a float factor
#define FIXED_POINT 4  // bytes to bytes, requantized by an integer factor and a shift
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
    number lane[WIDTH];
} Numbers;

// The parameters of the activation and of integer arithmetic.
typedef struct {
    float slope, low, high;  // of the activation; for integers, `least` and `greatest` minus `output_offset`
    float residual_multiplier;  // this and `residual_offset` are for QLINEAR
    int input_offset, output_offset, scale, shift;
    int least, greatest;  // the bounds of an integer output
    int safe_bias;        // the largest bias that no sum makes overflow an int
    int residual_offset;
} Formula;

// For integers, `per_filter` has the bits of each filter's requantization factor, and then the negative of each zero
// point.
#define weight_offset_of(per_filter, g, filter) (per_filter)[(g).filters + (filter)]

#if MAY_OVERWRITE_RESIDUAL
#define DISTINCT
#else
#define DISTINCT restrict
#endif

// The first parameters of every convolution kernel. `residual` may be null.
#define LAYER_PARAMETERS(weight_type)                                                                               \
    global OUTPUT *DISTINCT output, global const INPUT *restrict input, global const weight_type *restrict weights, \
        global const BIAS *restrict bias, global const OUTPUT *DISTINCT residual,                                   \
        global const int *restrict per_filter, Formula formula, Geometry g

// `input_bits` and `output_bits` are the types that values are moved as: without cl_khr_fp16, no variable is a half.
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

// POCL's vload and vstore move a lane at a time, but it moves an unaligned vector type whole.
#if defined(__x86_64__)
typedef numbers __attribute__((aligned(4))) unaligned_numbers;
typedef VECTOR(input_bits) __attribute__((aligned(1))) unaligned_inputs;
typedef VECTOR(output_bits) __attribute__((aligned(1))) unaligned_outputs;
#define store_numbers(value, pointer) (*(local unaligned_numbers*)(pointer) = (value))
#define load_unaligned(type, source) (*(global const PASTE(unaligned_, type)*)(source))
#else
#define store_numbers(value, pointer) store_lanes(value, pointer)
#define load_unaligned(type, source) load_lanes(source)
#endif

// NVIDIA splits vload, so aligned vectors go through a pointer. Arrays are aligned to no more than 16 bytes.
#if IS_ALIGNED && WIDTH * INPUT_BYTES <= 16
#define load_bits(source) (*(global const VECTOR(input_bits)*)(source))
#else
#define load_bits(source) load_unaligned(inputs, (global const input_bits*)(source))
#endif

// Value i of `count` 32-bit values from a multiple of `count`. Taken four at a time, they need a quarter of the loads.
#define lane_of(four, i) ((i) == 0 ? (four).x : (i) == 1 ? (four).y : (i) == 2 ? (four).z : (four).w)
#define value_in_run(type, run, i, count)                                                          \
    (IS_ALIGNED && (count) >= 4 ? lane_of(((global const PASTE(type, 4)*)(run))[(i) / 4], (i) % 4) \
                                : ((global const type*)(run))[i])

// NVIDIA stores at most four lanes at a time, so narrow lanes are first joined in pairs.
#define JOIN(narrow) upsample((narrow).odd, (narrow).even)
INLINE void store_bits(VECTOR(output_bits) bits, global OUTPUT* target) {
#if defined(__x86_64__)
    *(global unaligned_outputs*)target = bits;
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

#if HAS_SM80 && WIDTH > 1
// NVIDIA converts a pair of halves several times as fast as two single ones.
typedef union {
    VECTOR(ushort) bits;
    uint pair[WIDTH / 2];
} Halves;

INLINE numbers from_pairs(const uint* pairs) {
    Numbers values;
    UNROLL for (int i = 0; i < WIDTH; i += 2) {
        asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
            : "=f"(values.lane[i]), "=f"(values.lane[i + 1])
            : "r"(pairs[i / 2]));
    }
    return values.all;
}

INLINE numbers to_numbers(VECTOR(ushort) bits, int offset) {
    Halves halves = {bits};
    return from_pairs(halves.pair);
}

#if IS_ALIGNED && WIDTH == 8
// The compiler would split a load of eight halves.
INLINE numbers load_eight(global const half* source) {
    uint4 words = *(global const uint4*)source;
    const uint pairs[] = {words.x, words.y, words.z, words.w};
    return from_pairs(pairs);
}
#define load_values(pointer, offset) load_eight(pointer)
#endif

INLINE void store_values(numbers values, global half* target) {
    Numbers split = {values};
    Halves halves;
    UNROLL for (int i = 0; i < WIDTH; i += 2) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(halves.pair[i / 2]) : "f"(split.lane[i + 1]), "f"(split.lane[i]));
    }
    store_bits(halves.bits, target);
}
#else
// POCL 3.1 assumes that a vector of halves is aligned, so halves go through an aligned variable.
INLINE numbers to_numbers(VECTOR(ushort) bits, int offset) { return VECTOR(vload_half)(0, (const half*)&bits); }

INLINE void store_values(numbers values, global half* target) {
    VECTOR(ushort) bits;
    PASTE(VECTOR(vstore_half), _rte)(values, 0, (half*)&bits);
    store_bits(bits, target);
}
#endif
#else
#define load_value(pointer, offset) ((number)(*(pointer)) + (offset))
#define to_numbers(bits, offset) (PASTE(convert_, numbers)(bits) + (offset))
#endif
#ifndef load_values
#define load_values(pointer, offset) to_numbers(load_bits(pointer), offset)
#endif
#define load_numbers(pointer) PASTE(as_, numbers)(load_aligned((global const float*)(pointer)))
