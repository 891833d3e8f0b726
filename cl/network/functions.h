// The element-wise functions, and the views and constants of a chain of them. A step's code is 1 plus its function,
// plus 32 times the input that is y, where input 4 stands for the step's own constant. It is 0 after the last step.

enum {
    ADD, SUBTRACT, SUBTRACT_FROM, MULTIPLY, DIVIDE, DIVIDE_INTO, MAXIMUM, MINIMUM, LEAKY_RELU, QUANTIZE, CLAMP,
    HARD_SIGMOID, HARD_SWISH, SIGMOID, TANH, EXP, SQRT, FLOOR, CEIL, TRUNCATE
};

#define MOST_AXES 8
#define MOST_STEPS 8
#define INPUTS 4
#define OUTPUT INPUTS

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
