// How a layer's values are loaded, summed and stored. Sums and packed weights are `number`s: floats, or integers from
// which the zero points have been taken, so that padding is 0 in both.
// Defines: ARITHMETIC, INPUT, WEIGHT and OUTPUT (types), HAS_LONG_SUMS, ACTIVATES, WIDTH.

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
    float slope, low, high;  // of the activation
    int input_offset, output_offset, scale, shift;
    int least, greatest;  // of an integer output, before it saturates
} Formula;

// For integers only.
typedef struct {
    float multiplier;
    int weight_offset;
} PerFilter;

// The first parameters of every plan's kernel. `residual` may be null.
#define LAYER_PARAMETERS(weight_type)                                                                       \
    global OUTPUT *restrict output, global const INPUT *restrict input,                                     \
        global const weight_type *restrict weights, global const BIAS *restrict bias,                       \
        global const OUTPUT *restrict residual, global const PerFilter *restrict per_filter, Formula formula, \
        Geometry g

typedef struct {
    global OUTPUT* output;
    global const OUTPUT* residual;
    global const BIAS* bias;
    global const PerFilter* per_filter;
    Formula formula;
} Ending;
#define OPEN_ENDING const Ending ending = {output, residual, bias, per_filter, formula}

// `load` is load_lanes, or load_aligned where the address allows.
#if ARITHMETIC == SINGLE
#define load_value(pointer, offset) (*(pointer))
#define load_values(pointer, offset, load) load(pointer)
#define store_value(value, pointer) (*(pointer) = (value))
#define store_values(values, pointer, is_aligned) \
    if (is_aligned) store_aligned(values, pointer); \
    else store_lanes(values, pointer)
#elif ARITHMETIC == HALF
#define load_value(pointer, offset) vload_half(0, pointer)
#define load_values(pointer, offset, load) load_halves(pointer)
#define store_value(value, pointer) vstore_half_rte(value, 0, pointer)
#define store_values(values, pointer, is_aligned) store_halves(values, pointer)

// POCL 3.1 takes a vector of halves to be aligned, so they go through a variable that is.
INLINE numbers load_halves(global const half* pointer) {
    VECTOR(ushort) bits = load_lanes((global const ushort*)pointer);
    return VECTOR(vload_half)(0, (const half*)&bits);
}

INLINE void store_halves(numbers values, global half* pointer) {
    VECTOR(ushort) bits;
    PASTE(VECTOR(vstore_half), _rte)(values, 0, (half*)&bits);
    store_lanes(bits, (global ushort*)pointer);
}
#else
#define load_value(pointer, offset) ((number)(*(pointer)) + (offset))
#define load_values(pointer, offset, load) (PASTE(convert_, numbers)(load_lanes(pointer)) + (offset))
#endif

#if IS_FLOAT
#define load_numbers load_aligned
// Float sums begin with the bias. That of integers may not fit beside them, so it comes last.
#define start_of(filter) bias[filter]
#define starts_of(filter) load_aligned(bias + (filter))

// A NaN passes.
#define ACTIVATE(value, f)                           \
    if (ACTIVATES) {                                 \
        value = value < 0 ? f.slope * value : value; \
        value = value < f.low ? f.low : value;       \
        value = value > f.high ? f.high : value;     \
    }

INLINE void emit(const Ending* ending, global OUTPUT* target, float sum, int filter) {
    if (ending->residual) sum += load_value(ending->residual + (target - ending->output), 0);
    ACTIVATE(sum, ending->formula)
    store_value(sum, target);
}

INLINE void emit_all(const Ending* ending, global OUTPUT* target, numbers sums, int filter, int filter_step,
                     bool is_aligned) {
    if (ending->residual) {
        global const OUTPUT* source = ending->residual + (target - ending->output);
        sums += is_aligned ? load_values(source, 0, load_aligned) : load_values(source, 0, load_lanes);
    }
    ACTIVATE(sums, ending->formula)
    store_values(sums, target, is_aligned);
}
#else
#define load_numbers load_lanes
#define start_of(filter) 0
#define starts_of(filter) 0

// value / 2^shift, to nearest with ties to even.
INLINE long shift_rounded(long value, int shift) {
    long below = value >> shift, twice_rest = 2 * (value & ((1L << shift) - 1));
    return below + (twice_rest + (below & 1) > 1L << shift);
}

INLINE void emit(const Ending* ending, global OUTPUT* target, number sum, int filter) {
    Formula formula = ending->formula;
    long value = (long)sum * formula.scale + ending->bias[filter];
#if ARITHMETIC == LINEAR
    value = (int)clamp(rint(convert_float_rte(value) * ending->per_filter[filter].multiplier), -1e3f, 1e3f);
#elif ARITHMETIC == FIXED_POINT
    value = shift_rounded(value, formula.shift);
#endif
    value = clamp(value + formula.output_offset, (long)formula.least, (long)formula.greatest);
    *target = PASTE(PASTE(convert_, OUTPUT), _sat)((int)value);
}

// For outputs that lie side by side, and whose filters are `filter_step` apart.
INLINE void emit_all(const Ending* ending, global OUTPUT* target, numbers sums, int filter, int filter_step,
                     bool is_aligned) {
    Numbers split = {sums};
    for (int i = 0; i < WIDTH; i++) emit(ending, target + i, split.part[i], filter + i * filter_step);
}
#endif
