// The power chi-squared at each trigger (Allen, Phys. Rev. D 71, 062001, 2005): bins * sum_l |snr_l|^2 - |snr|^2, where
// snr_l = norm * sum over the frequencies k of bin l of template[k] data[k] exp(2 pi i k index / length).
//
// Bins of equal power differ greatly in width, so the work is divided into pieces of equal width instead. The part of
// bin l that lies in piece p is entry p + l of the trigger's partial sums. Reads 16 bytes a frequency and trigger.
//
//   bins    | 0 | 1 |    2    |          3          |
//   pieces  |     0     |     1     |       2       |
//   sums    | 0 | 1 | 2 |  3  |  4  |       5       |
//
// Defines:
//   GROUP_SIZE  work-items that share a piece
//   WIDTH       frequencies in a vector

// The words of a trigger's record: its row in the batch, its sample, |snr|^2, and the bins + 1 edges of its bins.
enum { ROW, INDEX, POWER, EDGES };

typedef struct {
    uint length;      // of the SNR series
    uint row_length;  // of a template
    uint first_row;   // of `templates`, with which the batch begins
    uint first_norm;  // the same for `norms`
    uint bins;
    uint pieces;
    uint piece_length;
} ChisqShape;

INLINE global const uint* record_of(global const uint* records, uint number, ChisqShape shape) {
    return records + (size_t)number * (EDGES + shape.bins + 1);
}

// The phasor is advanced by this many multiplications and then computed anew, which bounds its rounding error.
#define STEPS 32

// exp(2 pi i (k + lane * lane_step) index / length) in each lane. The angle is reduced exactly, in integers.
INLINE Complex phasor_at(uint k, uint lane_step, uint index, uint length) {
    uint phase = (ulong)k * index % length, step = lane_step * index % length;
    Lanes turns;
    for (int i = 0; i < WIDTH; i++, phase += phase + step < length ? step : step - length) turns.lane[i] = phase;
    Complex result;
    cos_sin_turns(turns.all / length, &result.re, &result.im);
    return result;
}

// template * data at WIDTH frequencies from k, and 0 from `end` on.
INLINE Complex term_at(global const float2* template_row, global const float2* data, uint k, uint end) {
    if (WIDTH == 1 || k + WIDTH <= end) return cmul(load_complex(template_row + k), load_complex(data + k));
    Lanes re, im;
    for (uint i = 0; i < WIDTH; i++) {
        float2 a = k + i < end ? template_row[k + i] : (float2)0, b = data[min(k + i, end - 1)];
        re.lane[i] = a.x * b.x - a.y * b.y, im.lane[i] = a.x * b.y + a.y * b.x;
    }
    return complex_of(re.all, im.all);
}

// One work-group for each piece of each trigger.
kernel void sum_bins(global float2* restrict sums, global const uint* restrict records,
                     global const float2* restrict templates, global const float2* restrict data, ChisqShape shape) {
    local float2 scratch[GROUP_SIZE];
    uint number = get_group_id(0) / shape.pieces, piece = get_group_id(0) % shape.pieces, stride = GROUP_SIZE * WIDTH;
    global const uint *record = record_of(records, number, shape), *edges = record + EDGES;
    uint index = record[INDEX];
    templates += (size_t)(shape.first_row + record[ROW]) * shape.row_length;
    Complex rotation = phasor_at(stride, 0, index, shape.length);

    for (uint bin = 0; bin < shape.bins; bin++) {
        uint begin = max(edges[bin], piece * shape.piece_length),
             end = min(edges[bin + 1], (piece + 1) * shape.piece_length);
        if (begin >= end) continue;
        Complex sum = complex_of(0, 0);
        for (uint k = begin + get_local_id(0) * WIDTH; k < end;) {
            Complex phasor = phasor_at(k, 1, index, shape.length), part = complex_of(0, 0);
            for (uint stop = min(end, k + STEPS * stride); k < stop; k += stride, phasor = cmul(phasor, rotation)) {
                Complex term = cmul(term_at(templates, data, k, end), phasor);
                part.re += term.re, part.im += term.im;
            }
            sum.re += part.re, sum.im += part.im;
        }
        float2 total = group_reduce((float2)(sum_lanes(sum.re), sum_lanes(sum.im)), scratch, false);
        if (get_local_id(0) == 0) sums[(size_t)number * (shape.pieces + shape.bins) + piece + bin] = total;
    }
}

// One work-item for each trigger.
kernel void finish_chisq(global float* restrict chisq, global const float2* restrict sums,
                         global const uint* restrict records, global const float* restrict norms, uint count,
                         ChisqShape shape) {
    uint number = get_global_id(0);
    if (number >= count) return;
    sums += (size_t)number * (shape.pieces + shape.bins);
    global const uint *record = record_of(records, number, shape), *edges = record + EDGES;
    float power = 0, norm = norms[shape.first_norm + record[ROW]];
    for (uint bin = 0; bin < shape.bins; bin++) {
        if (edges[bin] == edges[bin + 1]) continue;
        float2 snr = 0;
        for (uint piece = edges[bin] / shape.piece_length; piece * shape.piece_length < edges[bin + 1]; piece++) {
            snr += sums[piece + bin];
        }
        snr *= norm;
        power += snr.x * snr.x + snr.y * snr.y;
    }
    chisq[number] = shape.bins * power - as_float(record[POWER]);
}
