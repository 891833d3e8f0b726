// Each template's power, the sum of |scale template[k] gains[k]|^2, and the edges of its chi-squared bins. As in PyCBC,
// bin l begins at the first k where the running sum exceeds l / bins of the total.
//
// The first kernel sums pieces of the rows, and reads 8 bytes a frequency. The second reads one piece for each edge.
//
// Defines:
//   GROUP_SIZE  work-items that share a piece
//   WIDTH       frequencies in a vector
//   PIECE       frequencies in a piece

typedef struct {
    uint first_row;
    uint rows;
    uint row_length;  // a multiple of WIDTH
    uint pieces;      // in a row
    uint bins;
    float scale;
} PowerShape;

INLINE lanes weighted_power(Complex value, lanes gain, float scale) {
    lanes re = value.re * gain * scale, im = value.im * gain * scale;
    return re * re + im * im;
}

// One work-group for each piece of each row.
kernel void sum_power(global float* restrict sums, global const float2* restrict templates,
                      global const float* restrict gains, PowerShape shape) {
    local float2 scratch[GROUP_SIZE];
    uint row = get_group_id(0) / shape.pieces, begin = get_group_id(0) % shape.pieces * PIECE;
    uint end = min(begin + PIECE, shape.row_length);
    templates += (size_t)(shape.first_row + row) * shape.row_length;
    lanes sum = 0;
    for (uint k = begin + get_local_id(0) * WIDTH; k < end; k += GROUP_SIZE * WIDTH) {
        sum += weighted_power(load_complex(templates + k), load_lanes(gains + k), shape.scale);
    }
    float total = group_reduce((float2)(sum_lanes(sum), 0), scratch, false).x;
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

// One work-item for each result. A row has bins + 1: the start of each bin, and then the bits of the total.
kernel void find_edges(global uint* restrict results, global const float* restrict sums,
                       global const float2* restrict templates, global const float* restrict gains, PowerShape shape) {
    uint number = get_global_id(0), row = number / (shape.bins + 1), bin = number % (shape.bins + 1);
    if (row >= shape.rows) return;
    sums += (size_t)row * shape.pieces;
    Compensated total = {0, 0};
#pragma unroll 16
    for (uint piece = 0; piece < shape.pieces; piece++) total = add_exactly(total, sums[piece]);
    if (bin == shape.bins) {
        results[number] = as_uint(rounded(total));
        return;
    }

    // The running sum, less the power below the edge. The loops have no early exit, so that their loads overlap.
    Compensated running = {-rounded(total) * ((float)bin / shape.bins), 0};
    float excess = running.high;
    uint begin = 0;
    for (uint piece = 0; piece + 1 < shape.pieces; piece++) {
        running = add_exactly(running, sums[piece]);
        if (rounded(running) <= 0) excess = rounded(running), begin = (piece + 1) * PIECE;
    }
    templates += (size_t)(shape.first_row + row) * shape.row_length;
    uint edge = begin, end = min(begin + PIECE, shape.row_length);
#pragma unroll 16
    for (uint k = begin; k < end; k++) {
        float2 value = templates[k] * gains[k] * shape.scale;
        excess += value.x * value.x + value.y * value.y;
        edge += excess <= 0;
    }
    results[number] = edge;
}
