// A chain of element-wise functions of up to four strided inputs. With no function it copies, transposes or converts.
// Axis 0 is the fastest, and is taken in vectors. A work-item does `run` vectors in a row, over the ends of axes.
//
// Defines:
//   AXES       how many axes have a length above 1, at most
//   FUNCTIONS  a byte for each step, from the lowest: 1 plus the function, plus 32 times the input that is y, where
//              input 4 stands for the step's own constant. It is 0 after the last step.
//   IS_SERIAL  0 if `run` is 1
//   TYPES      two bits for each input's type, and then for the output's
//   ACCESSES   two bits for each input: how its stride along axis 0 lets it be read

enum {
    ADD, SUBTRACT, SUBTRACT_FROM, MULTIPLY, DIVIDE, DIVIDE_INTO, MAXIMUM, MINIMUM, LEAKY_RELU, QUANTIZE, CLAMP,
    HARD_SIGMOID, HARD_SWISH, SIGMOID, TANH, EXP, SQRT, FLOOR, CEIL, TRUNCATE
};
enum { ADJACENT, REPEATED, STRIDED };

#define MOST_AXES 8
#define MOST_STEPS 8
#define INPUTS 4
#define OUTPUT INPUTS
#define TYPE_OF(array) (TYPES >> 2 * (array) & 3)

// The strides and offsets are those of the inputs and then of the output, in elements.
typedef struct {
    uint lengths[MOST_AXES];
    int strides[INPUTS + 1][MOST_AXES], offsets[INPUTS + 1];
    float scales[INPUTS], zero_points[INPUTS];  // of inputs of bytes
    float constants[MOST_STEPS][2];
    uint vectors, run;
} Chain;

// Adding this to a float below 2^22 rounds it to an integer, ties to even.
#define ROUNDING_BIAS 0x1.8p23f

INLINE lanes quantize(lanes x, lanes scale) {
    lanes quotient = x / scale;
#ifndef __x86_64__
    // A GPU's division may be two bits off, which would round values near a tie the wrong way.
    lanes corrected = quotient + fma(-quotient, scale, x) / scale;
    quotient = isfinite(corrected) ? corrected : quotient;
#endif
    quotient = AT_LEAST(quotient, -0x1p21f);
    return AT_MOST(quotient, 0x1p21f) + ROUNDING_BIAS - ROUNDING_BIAS;
}

INLINE lanes clamped(lanes x, lanes low, lanes high) {
    x = AT_LEAST(x, low);
    return AT_MOST(x, high);
}

INLINE lanes apply(int function, lanes x, lanes y, float z) {
    // Each step is rounded by itself, as its node would be.
#pragma OPENCL FP_CONTRACT OFF
    switch (function) {
        case ADD: return x + y;
        case SUBTRACT: return x - y;
        case SUBTRACT_FROM: return y - x;
        case MULTIPLY: return x * y;
        case DIVIDE: return x / y;
        case DIVIDE_INTO: return y / x;
        case MAXIMUM: return LARGER(x, y);
        case MINIMUM: return SMALLER(x, y);
        case LEAKY_RELU: return x < 0 ? x * y : x;
        case QUANTIZE: return quantize(x, y) + z;
        case CLAMP: return clamped(x, y, z);
        case HARD_SIGMOID: return clamped(x * y + z, 0, 1);
        case HARD_SWISH: return x * clamped(x * (1.0f / 6) + 0.5f, 0, 1);
        case SIGMOID: return 1 / (1 + exp(-x));
        case TANH: return tanh(x);
        case EXP: return exp(x);
        case SQRT: return sqrt(x);
        case FLOOR: return floor(x);
        case CEIL: return ceil(x);
        default: return trunc(x);
    }
}

INLINE lanes load_input(const Chain* chain, int input, global const uchar* array, int row, int column) {
#pragma OPENCL FP_CONTRACT OFF
    int type = TYPE_OF(input), access = ACCESSES >> 2 * input & 3, stride = chain->strides[input][0];
    Lanes values;
    if (access == ADJACENT) values.all = load_values(type, array, row + column);
    else if (access == REPEATED) values.all = load_one(type, array, row);
    else UNROLL for (int i = 0; i < WIDTH; i++) values.lane[i] = load_one(type, array, row + (column + i) * stride);
    return type == I8 || type == U8 ? (values.all - chain->zero_points[input]) * chain->scales[input] : values.all;
}

kernel void map_values(global uchar* restrict output, global const uchar* restrict input0,
                       global const uchar* restrict input1, global const uchar* restrict input2,
                       global const uchar* restrict input3, Chain chain) {
    global const uchar* inputs[INPUTS] = {input0, input1, input2, input3};
    uint run = IS_SERIAL ? chain.run : 1, first = get_global_id(0) * run;
    if (first >= chain.vectors) return;
    uint per_row = (chain.lengths[0] + WIDTH - 1) / WIDTH, index[AXES];
    index[0] = first % per_row;
    uint rest = first / per_row;
    UNROLL for (int axis = 1; axis < AXES; axis++) {
        index[axis] = rest % chain.lengths[axis];
        rest /= chain.lengths[axis];
    }

    for (uint left = min(run, chain.vectors - first);;) {
        int rows[INPUTS + 1];
        UNROLL for (int array = 0; array <= INPUTS; array++) {
            rows[array] = chain.offsets[array];
            UNROLL for (int axis = 1; axis < AXES; axis++) rows[array] += (int)index[axis] * chain.strides[array][axis];
        }
        uint count = IS_SERIAL ? min(left, per_row - index[0]) : 1;
        for (uint vector = 0; vector < count; vector++) {
            int column = start_of_vector(index[0] + vector, chain.lengths[0]);
            lanes x = load_input(&chain, 0, input0, rows[0], column);
            UNROLL for (int s = 0; s < MOST_STEPS; s++) {
                int code = FUNCTIONS >> 8 * s & 255, input = code / 32;
                if (code == 0) continue;
                lanes y = chain.constants[s][0];
                if (input < INPUTS) y = load_input(&chain, input, inputs[input], rows[input], column);
                x = apply(code % 32 - 1, x, y, chain.constants[s][1]);
            }
            int stride = WIDTH > 1 ? 1 : chain.strides[OUTPUT][0];
            store_values(TYPE_OF(OUTPUT), output, rows[OUTPUT] + column * stride, x);
        }
        left -= count;
        if (!IS_SERIAL || left == 0) return;
        index[0] = 0;
        bool carries = true;
        UNROLL for (int axis = 1; axis < AXES; axis++) {
            index[axis] += carries;
            carries = index[axis] == chain.lengths[axis];
            if (carries) index[axis] = 0;
        }
    }
}
