// TaylorF2 and IMRPhenomD waveforms: amplitude(k) exp(2 pi i phase(k)) at each bin k, a row for each template.
//
// A phase is a sum of terms, each a template's coefficient times a power or logarithm of k. Both factors are pairs of
// floats, and each term loses its whole turns before it is rounded, so the sum is good to 1e-6 turns however large it
// is. A work-item reads 20 bytes of tables a bin, and writes 8 for each of its templates.
//
// Defines:
//   WIDTH               bins in a vector
//   STEPS               vectors that a work-item takes, one after another
//   TEMPLATES_PER_ITEM  templates that it takes for each

#define ints VECTOR(int)
#define to_ints PASTE(convert_, ints)
#define to_lanes PASTE(convert_, lanes)

// Where each table starts, in units of their pitch. The first three are pairs: k^(-1/3), ln k and k^(3/4). The last is
// f^(-7/6).
enum { INVERSE_ROOTS = 0, LOGS = 2, THREE_QUARTERS = 4, AMPLITUDES = 6 };

// A part of a waveform begins at the bin where the one before it ends. A rate is 1 over a width in bins.
typedef struct __attribute__((aligned(16))) {
    int first, end;
    int is_late;     // whether f^(-7/6) is taken from the next bin
    int has_merger;  // whether it is IMRPhenomD
    float2 scale;    // of the real and imaginary parts
    int inspiral_end;
    float inspiral_constant;
    float2 inspiral[12];

    // From inspiral[8] on, only IMRPhenomD has these. First comes its phase.
    float2 intermediate[3];
    float intermediate_constant;
    int merger_start;
    float2 merger[4];
    float2 merger_centre;
    float merger_rate, merger_constant;

    // The three parts of its amplitude over f^(-7/6).
    int amplitude_joins[2];
    float amplitude_root, amplitude_series[10];
    float quartic_centre, quartic_rate, quartic[5];
    float2 lorentzian_centre;
    float lorentzian_rate, lorentzian_height, lorentzian_decay;
} Coefficients;

// What all templates share at a vector of bins.
typedef struct {
    int first;
    ints bins;
    Pair k, log, root_log;
    Pair root, root2;                                 // k^(1/3) and its square
    Pair inverse_root, inverse2, inverse3, inverse5;  // k^(-1/3) and its powers
} Powers;

INLINE Powers powers_at(int first, global const float* tables, uint pitch) {
    const int offsets[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Powers at;
    at.first = first;
    at.bins = first + load_lanes(offsets);
    at.k.high = to_lanes(at.bins);
    at.k.low = to_lanes(at.bins - to_ints(at.k.high));
    at.log = load_pair(tables + (size_t)LOGS * pitch, pitch);
    at.inverse_root = load_pair(tables + (size_t)INVERSE_ROOTS * pitch, pitch);
    at.inverse2 = times(at.inverse_root, at.inverse_root);
    at.inverse3 = times(at.inverse2, at.inverse_root);
    at.inverse5 = times(at.inverse3, at.inverse2);
    at.root = times(at.k, at.inverse2);
    at.root2 = times(at.k, at.inverse_root);
    at.root_log = times(at.root, at.log);
    return at;
}

// Whether any of the vector's bins is at least `from`, and any is below `to`.
#define OVERLAPS(from, to) (at->first > (from) - WIDTH && at->first < (to))

INLINE lanes inspiral_phase(global const Coefficients* own, const Powers* at) {
    lanes turns = own->inspiral_constant + term(own->inspiral[0], at->inverse5);
    turns += term(own->inspiral[1], at->inverse3) + term(own->inspiral[2], at->inverse2);
    turns += term(own->inspiral[3], at->inverse_root) + term(own->inspiral[4], at->root);
    turns += term(own->inspiral[5], at->root2) + term(own->inspiral[6], at->log) + term(own->inspiral[7], at->root_log);
    if (own->has_merger) {
        turns += (term(own->inspiral[8], at->k) + term(own->inspiral[9], times(at->k, at->root))) +
                 (term(own->inspiral[10], times(at->k, at->root2)) + term(own->inspiral[11], times(at->k, at->k)));
    }
    return turns;
}

// Replaces the inspiral's phase in the bins after it.
INLINE lanes later_phase(lanes turns, global const Coefficients* own, const Powers* at, global const float* tables,
                         uint pitch) {
    if (OVERLAPS(own->inspiral_end, own->merger_start)) {
        Pair inverse_cube = times(times(at->inverse3, at->inverse3), at->inverse3);
        lanes part = own->intermediate_constant + term(own->intermediate[0], at->k) +
                     term(own->intermediate[1], at->log) + term(own->intermediate[2], inverse_cube);
        turns = at->bins >= own->inspiral_end ? part : turns;
    }
    if (OVERLAPS(own->merger_start, own->end)) {
        Pair three_quarters = load_pair(tables + (size_t)THREE_QUARTERS * pitch, pitch);
        Pair arctangent = {atan(difference(at->k, own->merger_centre) * own->merger_rate), (lanes)0};
        lanes part = own->merger_constant + term(own->merger[0], at->k) + term(own->merger[1], at->inverse3) +
                     term(own->merger[2], three_quarters) + term(own->merger[3], arctangent);
        turns = at->bins >= own->merger_start ? part : turns;
    }
    return turns;
}

INLINE lanes relative_amplitude(global const Coefficients* own, const Powers* at) {
    lanes amplitude = 0;
    if (at->first < own->amplitude_joins[0]) {
        lanes root = own->amplitude_root * at->root.high;
        UNROLL for (int j = 9; j >= 0; j--) amplitude = amplitude * root + own->amplitude_series[j];
    }
    if (OVERLAPS(own->amplitude_joins[0], own->amplitude_joins[1])) {
        lanes z = (at->k.high - own->quartic_centre) * own->quartic_rate, part = own->quartic[4];
        UNROLL for (int j = 3; j >= 0; j--) part = part * z + own->quartic[j];
        amplitude = at->bins >= own->amplitude_joins[0] ? part : amplitude;
    }
    if (OVERLAPS(own->amplitude_joins[1], own->end)) {
        lanes z = difference(at->k, own->lorentzian_centre) * own->lorentzian_rate;
        lanes part = own->lorentzian_height * power_of_two(-own->lorentzian_decay * z) / (1 + z * z);
        amplitude = at->bins >= own->amplitude_joins[1] ? part : amplitude;
    }
    return amplitude;
}

// Stores at most `room` complex numbers.
INLINE void store_bins(lanes re, lanes im, global float2* bins, uint room) {
#if WIDTH == 1
    *bins = (float2)(re, im);
#else
    if (room >= WIDTH) {
        lanes low, high;
        low.even = re.lo, low.odd = im.lo, high.even = re.hi, high.odd = im.hi;
        store_lanes(low, (global float*)bins);
        store_lanes(high, (global float*)bins + WIDTH);
    } else {
        Lanes real_parts = {re}, imaginary_parts = {im};
        for (uint i = 0; i < room; i++) bins[i] = (float2)(real_parts.lane[i], imaginary_parts.lane[i]);
    }
#endif
}

// The first row begins at rows[start]. The tables have at least 16 entries beyond any template's end.
kernel void waveforms(global float2* restrict rows, ulong start, uint row_length,
                      global const Coefficients* restrict templates, uint count,
                      global const float* restrict all_tables, uint pitch) {
    uint first_row = get_global_id(1) * TEMPLATES_PER_ITEM, end_row = min(first_row + TEMPLATES_PER_ITEM, count);
    for (uint step = 0; step < STEPS; step++) {
        uint first = ((uint)get_global_id(0) * STEPS + step) * WIDTH;
        if (first >= row_length) return;
        global const float* tables = all_tables + min(first, pitch - WIDTH - 1);
        global const float* amplitudes = tables + (size_t)AMPLITUDES * pitch;
        const lanes amplitude_here = load_lanes(amplitudes), amplitude_late = load_lanes(amplitudes + 1);
        const Powers powers = powers_at(first, tables, pitch), *at = &powers;
        // Copies of this loop's body might round differently, and a template's values must not depend on its row.
#pragma unroll 1
        for (uint row = first_row; row < end_row; row++) {
            global const Coefficients* own = templates + row;
            lanes re = 0, im = 0;
            if (OVERLAPS(own->first, own->end)) {
                lanes turns = 0, amplitude = own->is_late ? amplitude_late : amplitude_here;
                if (at->first < own->inspiral_end) turns = inspiral_phase(own, at);
                if (own->has_merger) {
                    turns = later_phase(turns, own, at, tables, pitch);
                    amplitude *= relative_amplitude(own, at);
                }
                cos_sin_turns(turns, &re, &im);
                ints is_inside = (at->bins >= own->first) & (at->bins < own->end);
                re = is_inside ? re * amplitude * own->scale.x : (lanes)0;
                im = is_inside ? im * amplitude * own->scale.y : (lanes)0;
            }
            store_bins(re, im, rows + start + (size_t)row * row_length + first, row_length - first);
        }
    }
}
