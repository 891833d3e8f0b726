// One axis of a 3-D transform (see axis.h), for GPUs. A work-group transforms a tile of lines by decimation in
// frequency, in place in local memory. The first stage reads global memory and the last writes it.
//
// A stage of radix R and span S takes the DFT of the points block + p + i S, for i < R and p < S, and multiplies output
// i by its twiddle [i - 1][p]. The stages run from the last of `radices` to the first, whose span is 1.
//
//   exchange[tile][pitch]:  | block | gap | block | gap | ...
//
// The first stage leaves these blocks. With the gaps, they and the lines lie an odd distance apart, which avoids bank
// conflicts. `order` holds the digit-reversed position of each bin, gaps included, then the radices.

typedef struct {
    global real* output;
    global const real* input;
    local real2* exchange;
    global const uint* order;
    Axis axis;
    real sign;
    uint first;  // line
    uint count;  // of complex lines, each of which may hold two real ones
    uint block;
    uint pitch;
} Tile;

INLINE real2 to_pair(Complex value) { return (real2)(value.re, value.im); }

// The index of a complex line's first point.
INLINE size_t start_of(Axis axis, uint line) {
    return (size_t)(line / axis.stride) * axis.stride * axis.points + line % axis.stride;
}

// v[i] is point n + i step of a line of the tile.
INLINE void load_points(Complex* v, int radix, Tile tile, uint line, uint n, uint step) {
    Axis axis = tile.axis;
    // The last of an odd number of real rows is paired with itself.
    uint row = tile.first + 2 * line, next = row + 1 < axis.lines, bins = axis.points / 2 + 1;
    if (axis.kind == FROM_REAL) {
        global const real *a = tile.input + (size_t)row * axis.points + n, *b = a + next * axis.points;
        UNROLL for (int i = 0; i < radix; i++) v[i] = complex_of(a[i * step], b[i * step]);
    } else if (axis.kind == TO_REAL) {
        global const real2 *a = (global const real2*)tile.input + (size_t)row * bins, *b = a + next * bins;
        UNROLL for (int i = 0; i < radix; i++) {
            uint point = n + i * step, k = min(point, axis.points - point);
            v[i] = combine(broadcast(a[k]), broadcast(b[k]), point, axis.points);
        }
    } else {
        global const real2* from = (global const real2*)tile.input + start_of(axis, tile.first + line);
        from += (size_t)n * axis.stride;
        UNROLL for (int i = 0; i < radix; i++, from += (size_t)step * axis.stride) {
            v[i] = with_sign(broadcast(*from), tile.sign);
        }
    }
}

INLINE void store_points(const Complex* v, int radix, Tile tile, uint line, uint k, uint step) {
    Axis axis = tile.axis;
    if (axis.kind == TO_REAL) {
        uint row = tile.first + 2 * line;
        global real *a = tile.output + (size_t)row * axis.points + k, *b = a + axis.points;
        UNROLL for (int i = 0; i < radix; i++) {
            a[i * step] = v[i].re;
            if (row + 1 < axis.lines) b[i * step] = v[i].im;
        }
    } else {
        global real2* to = (global real2*)tile.output + start_of(axis, tile.first + line) + (size_t)k * axis.stride;
        UNROLL for (int i = 0; i < radix; i++, to += (size_t)step * axis.stride) {
            *to = to_pair(with_sign(v[i], tile.sign));
        }
    }
}

// Where it meets global memory, adjacent work-items take adjacent points of a row. Otherwise they take adjacent lines.
#define DEFINE_STAGE(radix)                                                                                        \
    INLINE void stage_##radix(Tile tile, uint span, global const real2* restrict twiddles) {                       \
        uint butterflies = tile.axis.points / radix;                                                               \
        bool is_first = span == butterflies, is_last = span == 1;                                                  \
        bool stores = is_last && tile.axis.kind != FROM_REAL;                                                      \
        bool along_row = tile.axis.kind != COLUMNS && (is_first || stores);                                        \
        uint adjacent = along_row ? butterflies : tile.count, step = is_first ? span | 1 : span;                   \
        for (uint item = get_local_id(0); item < tile.count * butterflies; item += get_local_size(0)) {            \
            uint slow = item / adjacent, fast = item - slow * adjacent;                                            \
            uint line = along_row ? slow : fast, b = along_row ? fast : slow, p = b, position = b;                 \
            if (is_last) {                                                                                         \
                position = tile.order[b];                                                                          \
            } else if (!is_first) {                                                                                \
                p = b % span, position = (b - p) * radix + p;                                                      \
                position += position / tile.block * (~tile.block & 1);                                             \
            }                                                                                                      \
            local real2* slots = tile.exchange + line * tile.pitch + position;                                     \
            Complex v[radix];                                                                                      \
            if (is_first) {                                                                                        \
                load_points(v, radix, tile, line, b, span);                                                        \
            } else {                                                                                               \
                UNROLL for (int i = 0; i < radix; i++) v[i] = broadcast(slots[i * step]);                          \
            }                                                                                                      \
            dft_##radix(v);                                                                                        \
            if (!is_last) {                                                                                        \
                UNROLL for (int i = 1; i < radix; i++) v[i] = cmul(v[i], broadcast(twiddles[(i - 1) * span + p])); \
            }                                                                                                      \
            if (stores) {                                                                                          \
                store_points(v, radix, tile, line, b, butterflies);                                                \
            } else {                                                                                               \
                UNROLL for (int i = 0; i < radix; i++) slots[i * step] = to_pair(v[i]);                            \
            }                                                                                                      \
        }                                                                                                          \
    }
#define FOR_RADICES(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(10) f(12) f(14) f(15) f(16)
FOR_RADICES(DEFINE_STAGE)
#define CASE(radix) case radix: stage_##radix(tile, span, table); break;

// Writes the spectra of both real rows of each line.
INLINE void store_separated(Tile tile) {
    uint points = tile.axis.points, bins = points / 2 + 1;
    for (uint item = get_local_id(0); item < tile.count * bins; item += get_local_size(0)) {
        uint line = item / bins, k = item - line * bins, row = tile.first + 2 * line;
        local const real2* slots = tile.exchange + line * tile.pitch;
        global real2* to = (global real2*)tile.output + (size_t)row * bins + k;
        Complex a, b;
        separate(&a, &b, broadcast(slots[tile.order[k]]), broadcast(slots[tile.order[k == 0 ? 0 : points - k]]));
        to[0] = to_pair(a);
        if (row + 1 < tile.axis.lines) to[bins] = to_pair(b);
    }
}

kernel void transform_axis_groups(global real* output, global const real* input, global const real2* restrict twiddles,
                                  global const uint* restrict order, Axis axis, real sign, local real2* exchange) {
    global const uint* radices = order + axis.points;
    uint first = get_group_id(0) * axis.tile, count = min(axis.tile, axis.lines - first);
    uint blocks = radices[axis.stages - 1], block = axis.points / blocks, pitch = blocks * (block | 1) | 1;
    if (axis.kind == FROM_REAL || axis.kind == TO_REAL) count = (count + 1) / 2;
    Tile tile = {output, input ? input : output, exchange, order, axis, sign, first, count, block, pitch};
    for (uint stage = axis.stages, span = axis.points; stage-- > 0;) {
        span /= radices[stage];
        // The tables of the stages before this one add up to this offset. The stage of span 1 has none.
        global const real2* table = twiddles + (stage == 0 ? 0 : span - radices[0]);
        switch (radices[stage]) { FOR_RADICES(CASE) }
        // A transform in place must also finish its loads before any store.
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    if (axis.kind == FROM_REAL) store_separated(tile);
}
