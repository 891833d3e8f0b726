// The power chi-squared at triggers: bins sum_l |snr_l|^2 - |snr|^2, where snr_l is the filter over bin l alone.
//
// Bins of equal power differ greatly in width, so the band is cut into even pieces instead. Piece p's part of bin l is
// entry p + l of a trigger's partial sums. Reads 16 bytes for each frequency and trigger.

// A trigger's record is these words: its row in `templates`, its index, its power, and the edges of its bins.
enum { ROW, INDEX, POWER, EDGES };

typedef struct {
    uint length;
    uint band;
    uint bins;
    uint pieces;
    uint piece_length;
} Split;

INLINE global const uint* record_of(global const uint* records, uint number, Split split) {
    return records + (size_t)number * (EDGES + split.bins + 1);
}

// The phase is carried along by this many multiplications before it is computed anew.
#define STEPS 32

INLINE Complex phase_at(uint k, uint lane_step, uint index, uint length) {
    uint phase = (ulong)k * index % length, step = lane_step * index % length;
    Lanes turns;
    for (int i = 0; i < WIDTH; i++, phase += phase + step < length ? step : step - length) turns.lane[i] = phase;
    Complex result;
    cos_sin_turns(turns.all / length, &result.re, &result.im);
    return result;
}

INLINE Complex term_at(global const float2* template_row, global const float2* data, uint k, uint end) {
    if (WIDTH == 1 || k + WIDTH <= end) return times(load_complex(template_row + k), load_complex(data + k));
    Lanes re, im;
    for (uint i = 0; i < WIDTH; i++) {
        float2 a = k + i < end ? template_row[k + i] : (float2)0, b = data[min(k + i, end - 1)];
        re.lane[i] = a.x * b.x - a.y * b.y, im.lane[i] = a.x * b.y + a.y * b.x;
    }
    return complex_of(re.all, im.all);
}

// A work-group for each piece of each trigger.
kernel void sum_bins(global float2* restrict sums, global const uint* restrict records,
                     global const float2* restrict templates, global const float2* restrict data, Split split) {
    local float2 scratch[GROUP_SIZE];
    uint number = get_group_id(0) / split.pieces, piece = get_group_id(0) % split.pieces, stride = GROUP_SIZE * WIDTH;
    global const uint *record = record_of(records, number, split), *edges = record + EDGES;
    uint index = record[INDEX];
    templates += (size_t)record[ROW] * split.band;
    Complex turn = phase_at(stride, 0, index, split.length);

    for (uint bin = 0; bin < split.bins; bin++) {
        uint begin = max(edges[bin], piece * split.piece_length),
             end = min(edges[bin + 1], (piece + 1) * split.piece_length);
        if (begin >= end) continue;
        Complex sum = complex_of(0, 0);
        for (uint k = begin + get_local_id(0) * WIDTH; k < end;) {
            Complex phase = phase_at(k, 1, index, split.length), part = complex_of(0, 0);
            for (uint stop = min(end, k + STEPS * stride); k < stop; k += stride, phase = times(phase, turn)) {
                Complex term = times(term_at(templates, data, k, end), phase);
                part.re += term.re, part.im += term.im;
            }
            sum.re += part.re, sum.im += part.im;
        }
        float2 total = group_reduce((float2)(sum_lanes(sum.re), sum_lanes(sum.im)), scratch, false);
        if (get_local_id(0) == 0) sums[(size_t)number * (split.pieces + split.bins) + piece + bin] = total;
    }
}

kernel void finish_chisq(global float* restrict chisq, global const float2* restrict sums,
                         global const uint* restrict records, uint count, Split split) {
    uint number = get_global_id(0);
    if (number >= count) return;
    sums += (size_t)number * (split.pieces + split.bins);
    global const uint *record = record_of(records, number, split), *edges = record + EDGES;
    float power = 0;
    for (uint bin = 0; bin < split.bins; bin++) {
        if (edges[bin] == edges[bin + 1]) continue;
        float2 snr = 0;
        for (uint piece = edges[bin] / split.piece_length; piece * split.piece_length < edges[bin + 1]; piece++) {
            snr += sums[piece + bin];
        }
        power += snr.x * snr.x + snr.y * snr.y;
    }
    chisq[number] = split.bins * power - as_float(record[POWER]);
}
