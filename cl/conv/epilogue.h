// What turns sums into outputs: the bias, the residual, the activation and the scale of integers.
// Defines: ACTIVATES.

typedef struct {
    global OUTPUT* output;
    global const OUTPUT* residual;
    global const BIAS* bias;
    global const PerFilter* per_filter;
    Formula formula;
} Ending;
#define OPEN_ENDING const Ending ending = {output, residual, bias, per_filter, formula}

#if IS_FLOAT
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

typedef int Scaling;
#define scaling_of(ending, filter, filter_step) 0

INLINE void emit_scaled(const Ending* ending, global OUTPUT* target, numbers sums, const Scaling* scaling) {
    if (ending->residual) sums += load_values(ending->residual + (target - ending->output), 0);
    ACTIVATE(sums, ending->formula)
    store_values(sums, target);
}
#else
#define start_of(filter) 0
#define starts_of(filter) 0
#define CONVERT(type, value) PASTE(convert_, VECTOR(type))(value)
// Adding this leaves a small float's nearest integer in the last bits.
#define ROUNDER 0x1.8p23f

// value / 2^shift, to nearest with ties to even.
#define SHIFT_ROUNDED(value, shift) \
    ((shift) == 0 ? (value) : ((value) + ((1L << (shift) >> 1) - 1) + ((value) >> (shift) & 1)) >> (shift))

INLINE void emit(const Ending* ending, global OUTPUT* target, number sum, int filter) {
    Formula formula = ending->formula;
    long value = (long)sum * formula.scale + ending->bias[filter];
#if ARITHMETIC == LINEAR
    value = (int)clamp(rint(convert_float_rte(value) * ending->per_filter[filter].multiplier), -1e3f, 1e3f);
#elif ARITHMETIC == FIXED_POINT
    value = SHIFT_ROUNDED(value, formula.shift);
#endif
    *target = clamp(value + formula.output_offset, (long)formula.least, (long)formula.greatest);
}

// What a vector of outputs needs to know of its filters.
typedef struct {
    VECTOR(int) bias;
    VECTOR(float) multiplier;
    bool fits_int;
} Scaling;

INLINE Scaling scaling_of(const Ending* ending, int filter, int filter_step) {
    union {
        VECTOR(int) all;
        int part[WIDTH];
    } bias;
    Lanes multiplier;
    uint largest = 0;
    UNROLL for (int i = 0; i < WIDTH; i++) {
        bias.part[i] = ending->bias[filter + i * filter_step];
        multiplier.lane[i] = ending->per_filter[filter + i * filter_step].multiplier;
        largest = max(largest, abs(bias.part[i]));
    }
    Scaling scaling = {bias.all, multiplier.all, !HAS_LONG_SUMS && largest <= (uint)ending->formula.safe_bias};
    return scaling;
}

// The same results as `emit`, mostly without the 64-bit arithmetic and the conversions that GPUs are slow at.
INLINE void emit_scaled(const Ending* ending, global OUTPUT* target, numbers sums, const Scaling* scaling) {
    Formula formula = ending->formula;
    int least = formula.least, greatest = formula.greatest;
    VECTOR(int) outputs;
#if ARITHMETIC == LINEAR
    VECTOR(float) values;
    if (scaling->fits_int) values = CONVERT(float, CONVERT(int, sums) + scaling->bias);
    else values = CONVERT(float, CONVERT(long, sums) + CONVERT(long, scaling->bias));
    values = fmin(fmax(values * scaling->multiplier, formula.low), formula.high);
    outputs = PASTE(as_, VECTOR(int))(values + ROUNDER) + (formula.output_offset - as_int(ROUNDER));
#else
    if (ARITHMETIC == INTEGER && scaling->fits_int) {
        // Oclgrind's integer `clamp` is wrong for a vector between scalars.
        outputs = clamp(CONVERT(int, sums) + scaling->bias, (VECTOR(int))least, (VECTOR(int))greatest);
    } else {
        VECTOR(long) values = CONVERT(long, sums) * (long)formula.scale + CONVERT(long, scaling->bias);
        values = SHIFT_ROUNDED(values, (long)formula.shift) + (long)formula.output_offset;
        outputs = CONVERT(int, clamp(values, (VECTOR(long))least, (VECTOR(long))greatest));
    }
#endif
    store_bits(CONVERT(OUTPUT, outputs), target);
}
#endif

// For outputs that lie side by side, and whose filters are `filter_step` apart.
INLINE void emit_all(const Ending* ending, global OUTPUT* target, numbers sums, int filter, int filter_step) {
    Scaling scaling = scaling_of(ending, filter, filter_step);
    emit_scaled(ending, target, sums, &scaling);
}
