// A chain of element-wise functions of up to four strided inputs. With no function it copies, transposes or converts.
// Axis 0 is the fastest, and is taken in vectors. A work-item does `run` vectors in a row, over the ends of axes.
//
// Defines:
//   AXES       how many axes have a length above 1, at most
//   FUNCTIONS  a byte for each step, from the lowest: its code, as in functions.h
//   IS_SERIAL  0 if `run` is 1
//   TYPES      two bits for each input's type, and then for the output's
//   ACCESSES   two bits for each input: how its stride along axis 0 lets it be read

enum { ADJACENT, REPEATED, STRIDED };

#define TYPE_OF(array) (TYPES >> 2 * (array) & 3)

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
