// The epilogue turns sums into outputs. Floats get the residual and the activation. Integers get the bias, are
// requantized, get the residual and a leaky ReLU's slope in steps of the output, and are clamped.
//
// A kernel starts each sum at `initial_sum` (or adds that last), and ends with one of:
//   store_output   one output
//   store_outputs  WIDTH adjacent outputs
//   store_scaled   the same, with a `Scaling` that was loaded once for many vectors of the same filters
//
// Defines:
//   IS_LEAKY        1 for a leaky ReLU
//   HAS_BOUNDS      1 for a ReLU or a clamp. Without HAS_SM80 it is 1 for all integers.
//   GATE            0, or for floats one of the activations below
//   HAS_ZERO_POINT  with HAS_SM80: 0 if the output's is 0
//   TAKES_RESIDUAL  0 if `residual` is always null

typedef struct {
    global OUTPUT* output;
    global const OUTPUT* residual;
    global const BIAS* bias;
    global const int* per_filter;
    Formula formula;
} Epilogue;
#define DECLARE_EPILOGUE const Epilogue epilogue = {output, residual, bias, per_filter, formula}

#if IS_FLOAT
// A float sum starts at the bias. An integer bias could overflow the sum, so it is added last.
#define initial_sum(filter) bias[filter]
#define initial_sums(filter) load_aligned(bias + (filter))

#define HARD_SIGMOID 1  // slope y + low, clamped to [0, 1]
#define HARD_SWISH 2    // y times that
#define SIGMOID 3
#define SILU 4          // y times that

// Both ways keep a NaN, and the first has half the instructions.
#if HAS_SM80
INLINE float bounded(float value, float low, float high) {
    asm("max.NaN.f32 %0, %0, %1; min.NaN.f32 %0, %0, %2;" : "+f"(value) : "f"(low), "f"(high));
    return value;
}
#define BOUND(value, low, high) \
    UNROLL for (int i = 0; i < sizeof(value) / 4; i++) ((float*)&value)[i] = bounded(((float*)&value)[i], low, high)
#else
#define BOUND(value, low, high) value = value < low ? low : value, value = value > high ? high : value
#endif

#define DEFINE_ACTIVATE(name, type)                                      \
    INLINE type name(type value, Formula f) {                            \
        if (IS_LEAKY) value = value < 0 ? f.slope * value : value;       \
        if (HAS_BOUNDS) BOUND(value, f.low, f.high);                     \
        if (GATE == 0) return value;                                     \
        type gate = GATE_OF(value, f);                                   \
        gate = gate < 0 ? 0 : gate, gate = gate > 1 ? 1 : gate;          \
        return GATE == HARD_SWISH || GATE == SILU ? value * gate : gate; \
    }
#if GATE >= SIGMOID
#define GATE_OF(value, f) (1 / (1 + exp(-(value))))
#else
#define GATE_OF(value, f) (f.slope * (value) + f.low)
#endif
DEFINE_ACTIVATE(activate, float)
DEFINE_ACTIVATE(activate_lanes, numbers)

INLINE void store_output(const Epilogue* epilogue, global OUTPUT* target, float sum, int filter) {
    if (epilogue->residual) sum += load_value(epilogue->residual + (target - epilogue->output), 0);
    store_value(activate(sum, epilogue->formula), target);
}

typedef int Scaling;
#define scaling_of(epilogue, filter, filter_step) 0

INLINE void store_scaled(const Epilogue* epilogue, global OUTPUT* target, numbers sums, const Scaling* scaling) {
    if (epilogue->residual) sums += load_values(epilogue->residual + (target - epilogue->output), 0);
    store_values(activate_lanes(sums, epilogue->formula), target);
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

#define HAS_RESIDUAL (TAKES_RESIDUAL && epilogue->residual)
#define RESIDUAL (epilogue->residual + (target - epilogue->output))

// Each operation is rounded by itself, so that all devices agree. A slope of 0 must not meet an infinity.
#define DEFINE_REQUANTIZE(name, type)                                                               \
    INLINE type name(type sum, type multiplier, type residual, bool has_residual, Formula f) {      \
        _Pragma("OPENCL FP_CONTRACT OFF");                                                          \
        type value = sum * multiplier;                                                              \
        if (has_residual) value += residual * f.residual_multiplier;                                \
        if (IS_LEAKY) value = value < 0 ? f.slope * AT_LEAST(value, (type)-FLT_MAX) : value;        \
        return HAS_BOUNDS ? AT_MOST(AT_LEAST(value, (type)f.low), (type)f.high) : value;            \
    }
// No value is NaN. On a CPU only the comparisons are single instructions, and on a GPU only the functions.
#ifdef __x86_64__
#define AT_LEAST(value, bound) ((value) > (bound) ? (value) : (bound))
#define AT_MOST(value, bound) ((value) < (bound) ? (value) : (bound))
#else
#define AT_LEAST fmax
#define AT_MOST fmin
#endif
DEFINE_REQUANTIZE(requantize, float)
DEFINE_REQUANTIZE(requantize_lanes, VECTOR(float))

// A leaky ReLU of whole steps: a negative value times the slope in float, rounded. Any bound past an int's would do.
#define LEAKED(value, to_float, to_long) \
    ((value) < 0 ? to_long(rint(fmin(fmax(to_float(value) * formula.slope, -0x1p40f), 0x1p40f))) : (value))

INLINE void store_output(const Epilogue* epilogue, global OUTPUT* target, number sum, int filter) {
    Formula formula = epilogue->formula;
    long value = (long)sum * formula.scale + epilogue->bias[filter];
#if ARITHMETIC == QLINEAR
    float multiplier = as_float(epilogue->per_filter[filter]);
    int residual = HAS_RESIDUAL ? *RESIDUAL + formula.residual_offset : 0;
    float exact = requantize(convert_float_rte(value), multiplier, residual, HAS_RESIDUAL, formula);
    value = HAS_BOUNDS ? (int)rint(exact) : convert_int_sat_rte(exact);
#else
    value = SHIFT_ROUNDED(value, formula.shift);
    if (HAS_RESIDUAL) value += (long)*RESIDUAL - formula.output_offset;
    if (IS_LEAKY) value = LEAKED(value, convert_float_rte, convert_long);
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
        int own = i * filter_step, count = WIDTH * filter_step;
        bias.lane[i] = value_in_run(int, epilogue->bias + filter, own, count);
        multiplier.lane[i] = as_float(value_in_run(int, epilogue->per_filter + filter, own, count));
        largest = max(largest, abs(bias.lane[i]));
    }
    Scaling scaling = {bias.all, multiplier.all, !HAS_LONG_SUMS && largest <= (uint)epilogue->formula.safe_bias};
    return scaling;
}

#if HAS_SM80 && ARITHMETIC == QLINEAR && WIDTH >= 4
// The compiler makes one instruction of the rounding, saturation and packing of two floats.
#define PACK_PAIR(sign, word, low, high)                                                                   \
    asm("{ .reg .s32 a, b; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.pack.sat." sign "8.s32.b32 " \
        "%0, a, b, %0; }" : "+r"(word) : "f"(high), "f"(low))

INLINE void store_saturated(VECTOR(float) values, global OUTPUT* target) {
    Lanes split = {values};
    uint words[4] = {0};
    UNROLL for (int i = WIDTH - 2; i >= 0; i -= 2) {
        if ((OUTPUT)255 < 0) PACK_PAIR("s", words[i / 4], split.lane[i], split.lane[i + 1]);
        else PACK_PAIR("u", words[i / 4], split.lane[i], split.lane[i + 1]);
    }
    if (WIDTH == 4) *(global uint*)target = words[0];
    else if (WIDTH == 8) *(global uint2*)target = (uint2)(words[0], words[1]);
    else *(global uint4*)target = (uint4)(words[0], words[1], words[2], words[3]);
}
#endif

// The same results as `store_output`, mostly without the 64-bit arithmetic and conversions that GPUs are slow at.
INLINE void store_scaled(const Epilogue* epilogue, global OUTPUT* target, numbers sums, const Scaling* scaling) {
    Formula formula = epilogue->formula;
    int least = formula.least, greatest = formula.greatest;
    VECTOR(int) outputs, residual = 0;
    if (HAS_RESIDUAL) residual = CONVERT(int, load_unaligned(outputs, RESIDUAL));
#if ARITHMETIC == QLINEAR
    VECTOR(float) values;
    if (scaling->fits_int) values = CONVERT(float, CONVERT(int, sums) + scaling->bias);
    else values = CONVERT(float, CONVERT(long, sums) + CONVERT(long, scaling->bias));
    values = requantize_lanes(values, scaling->multiplier, CONVERT(float, residual + formula.residual_offset),
                              HAS_RESIDUAL, formula);
#if HAS_SM80 && IS_ALIGNED && WIDTH >= 4
    // The zero point is added after the rounding.
    if (HAS_ZERO_POINT) values = values + ROUNDING_BIAS - (ROUNDING_BIAS - formula.output_offset);
    store_saturated(values, target);
    return;
#endif
    if (!HAS_BOUNDS) values = AT_MOST(AT_LEAST(values, (VECTOR(float))formula.low), (VECTOR(float))formula.high);
    outputs = PASTE(as_, VECTOR(int))(values + ROUNDING_BIAS) + (formula.output_offset - as_int(ROUNDING_BIAS));
#else
    if (ARITHMETIC == INTEGER && !IS_LEAKY && !HAS_RESIDUAL && scaling->fits_int) {
        // Oclgrind's integer `clamp` is wrong for a vector between scalar bounds.
        outputs = clamp(CONVERT(int, sums) + scaling->bias, (VECTOR(int))least, (VECTOR(int))greatest);
    } else {
        VECTOR(long) values = CONVERT(long, sums) * (long)formula.scale + CONVERT(long, scaling->bias);
        values = SHIFT_ROUNDED(values, (long)formula.shift);
        if (HAS_RESIDUAL) values += CONVERT(long, residual) - (long)formula.output_offset;
        if (IS_LEAKY) values = LEAKED(values, PASTE(convert_, VECTOR(float)), PASTE(convert_, VECTOR(long)));
        values += (long)formula.output_offset;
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
