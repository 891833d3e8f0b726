// The epilogue turns sums into outputs. Floats get the residual and the activation; integers get the bias, and are
// requantized and clamped. A kernel starts each sum at `initial_sum` (or adds that last), and ends with one of:
//   store_output   one output
//   store_outputs  WIDTH adjacent outputs
//   store_scaled   the same, with a `Scaling` that was loaded once for many vectors of the same filters
//
// Defines:
//   HAS_ACTIVATION  1 if a layer of floats has one

typedef struct {
    global OUTPUT* output;
    global const OUTPUT* residual;
    global const BIAS* bias;
    global const PerFilter* per_filter;
    Formula formula;
} Epilogue;
#define DECLARE_EPILOGUE const Epilogue epilogue = {output, residual, bias, per_filter, formula}

#if IS_FLOAT
// A float sum starts at the bias. An integer bias could overflow the sum, so it is added last.
#define initial_sum(filter) bias[filter]
#define initial_sums(filter) load_aligned(bias + (filter))

// The comparisons leave a NaN unchanged.
#define ACTIVATE(value, f)                           \
    if (HAS_ACTIVATION) {                            \
        value = value < 0 ? f.slope * value : value; \
        value = value < f.low ? f.low : value;       \
        value = value > f.high ? f.high : value;     \
    }

INLINE void store_output(const Epilogue* epilogue, global OUTPUT* target, float sum, int filter) {
    if (epilogue->residual) sum += load_value(epilogue->residual + (target - epilogue->output), 0);
    ACTIVATE(sum, epilogue->formula)
    store_value(sum, target);
}

typedef int Scaling;
#define scaling_of(epilogue, filter, filter_step) 0

INLINE void store_scaled(const Epilogue* epilogue, global OUTPUT* target, numbers sums, const Scaling* scaling) {
    if (epilogue->residual) sums += load_values(epilogue->residual + (target - epilogue->output), 0);
    ACTIVATE(sums, epilogue->formula)
    store_values(sums, target);
}
#else
#define initial_sum(filter) 0
#define initial_sums(filter) 0
#define CONVERT(type, value) PASTE(convert_, VECTOR(type))(value)
// Adding this to a float below 2^22 rounds it to an integer, ties to even, in the low bits of the mantissa.
#define ROUNDING_BIAS 0x1.8p23f

// value / 2^shift, to nearest with ties to even.
#define SHIFT_ROUNDED(value, shift) \
    ((shift) == 0 ? (value) : ((value) + ((1L << (shift) >> 1) - 1) + ((value) >> (shift) & 1)) >> (shift))

INLINE void store_output(const Epilogue* epilogue, global OUTPUT* target, number sum, int filter) {
    Formula formula = epilogue->formula;
    long value = (long)sum * formula.scale + epilogue->bias[filter];
#if ARITHMETIC == QLINEAR
    value = (int)clamp(rint(convert_float_rte(value) * epilogue->per_filter[filter].multiplier), -1e3f, 1e3f);
#elif ARITHMETIC == FIXED_POINT
    value = SHIFT_ROUNDED(value, formula.shift);
#endif
    *target = clamp(value + formula.output_offset, (long)formula.least, (long)formula.greatest);
}

// The bias and requantization factor of each lane's filter. `fits_int`: no sum plus its bias can overflow an int.
typedef struct {
    VECTOR(int) bias;
    VECTOR(float) multiplier;
    bool fits_int;
} Scaling;

INLINE Scaling scaling_of(const Epilogue* epilogue, int filter, int filter_step) {
    union {
        VECTOR(int) all;
        int lane[WIDTH];
    } bias;
    Lanes multiplier;
    uint largest = 0;
    UNROLL for (int i = 0; i < WIDTH; i++) {
        bias.lane[i] = epilogue->bias[filter + i * filter_step];
        multiplier.lane[i] = epilogue->per_filter[filter + i * filter_step].multiplier;
        largest = max(largest, abs(bias.lane[i]));
    }
    Scaling scaling = {bias.all, multiplier.all, !HAS_LONG_SUMS && largest <= (uint)epilogue->formula.safe_bias};
    return scaling;
}

// The same results as `store_output`, mostly without the 64-bit arithmetic and conversions that GPUs are slow at.
INLINE void store_scaled(const Epilogue* epilogue, global OUTPUT* target, numbers sums, const Scaling* scaling) {
    Formula formula = epilogue->formula;
    int least = formula.least, greatest = formula.greatest;
    VECTOR(int) outputs;
#if ARITHMETIC == QLINEAR
    VECTOR(float) values;
    if (scaling->fits_int) values = CONVERT(float, CONVERT(int, sums) + scaling->bias);
    else values = CONVERT(float, CONVERT(long, sums) + CONVERT(long, scaling->bias));
    values = fmin(fmax(values * scaling->multiplier, formula.low), formula.high);
    outputs = PASTE(as_, VECTOR(int))(values + ROUNDING_BIAS) + (formula.output_offset - as_int(ROUNDING_BIAS));
#else
    if (ARITHMETIC == INTEGER && scaling->fits_int) {
        // Oclgrind's integer `clamp` is wrong for a vector between scalar bounds.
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

// Lane i belongs to filter + i * filter_step. The step is 1 for a vector of filters, and 0 for one of pixels.
INLINE void store_outputs(const Epilogue* epilogue, global OUTPUT* target, numbers sums, int filter, int filter_step) {
    Scaling scaling = scaling_of(epilogue, filter, filter_step);
    store_scaled(epilogue, target, sums, &scaling);
}
