// One axis of a 3-D transform (see axis.h), for CPUs. A work-item copies lines to private memory, one in each lane of a
// vector, transforms them there (see stages.h), and copies them back.
//
// `order` holds the digit-reversed position of each point, then the `radices` of stages.h.
//
// Defines:
//   WIDTH     lines in a vector
//   CAPACITY  vectors of complex numbers in private memory: at least 2 points + 2, and points + 1 for each vector of a
//             tile of columns

// Adjacent columns, of which the first begins at `from`. Several vectors share each point's cache miss. The lanes of a
// vector are in the order that is cheapest to shuffle.
INLINE void load_columns(Complex* values, global const real2* from, uint count, Axis axis, global const uint* order,
                         real sign) {
    size_t whole = count / WIDTH, pitch = axis.points + 1;
    for (uint n = 0; n < axis.points; n++, from += axis.stride) {
        Complex* value = values + order[n];
        for (size_t pack = 0; pack < whole; pack++, value += pitch) {
            global const real* pairs = (global const real*)(from + pack * WIDTH);
            lanes re, im;
            deinterleave(&re, &im, load_whole(pairs), load_whole(pairs + WIDTH));
            *value = complex_of(re, sign * im);
        }
        if (count % WIDTH) *value = complex_of(0, 0);
        for (uint i = 0; i < count % WIDTH; i++) {
            real2 point = from[whole * WIDTH + i];
            ((real*)&value->re)[i] = point.x, ((real*)&value->im)[i] = sign * point.y;
        }
    }
}

INLINE void store_columns(global real2* to, const Complex* values, uint count, Axis axis, real sign) {
    size_t whole = count / WIDTH, pitch = axis.points + 1;
    for (uint k = 0; k < axis.points; k++, to += axis.stride) {
        const Complex* value = values + k;
        for (size_t pack = 0; pack < whole; pack++, value += pitch) {
            global real* pairs = (global real*)(to + pack * WIDTH);
            lanes low, high;
            interleave(&low, &high, value->re, sign * value->im);
            store_whole(low, pairs), store_whole(high, pairs + WIDTH);
        }
        for (uint i = 0; i < count % WIDTH; i++) {
            to[whole * WIDTH + i] = (real2)(((const real*)&value->re)[i], sign * ((const real*)&value->im)[i]);
        }
    }
}

// The reals in a row of the input or the output.
INLINE uint row_length(Axis axis, uint real_kind) {
    return axis.kind == ROWS ? 2 * axis.points : axis.kind == real_kind ? axis.points : axis.points / 2 * 2 + 2;
}

// Up to WIDTH complex rows, or twice as many real ones, of which the first WIDTH are `a` and the others `b`.
INLINE void load_rows(Complex* values, global const real* from, uint count, Axis axis, global const uint* order,
                      real sign) {
    uint points = axis.points, length = row_length(axis, FROM_REAL);
    lanes* rows = (lanes*)(values + points);
    for (uint first = 0; first < count; first += WIDTH) {
        read_rows(rows + first / WIDTH * length, from + first * length, length, count - first);
    }
    const lanes *a = rows, *b = count > WIDTH ? rows + length : rows;
    if (axis.kind == ROWS) {
        for (size_t n = 0; n < points; n++) values[order[n]] = complex_of(a[2 * n], sign * a[2 * n + 1]);
    } else if (axis.kind == FROM_REAL) {
        for (size_t n = 0; n < points; n++) values[order[n]] = complex_of(a[n], b[n]);
    } else {
        for (size_t k = 0; 2 * k <= points; k++) {
            Complex bin_a = complex_of(a[2 * k], a[2 * k + 1]), bin_b = complex_of(b[2 * k], b[2 * k + 1]);
            values[order[k]] = combine(bin_a, bin_b, k, points);
            if (k > 0) values[order[points - k]] = combine(bin_a, bin_b, points - k, points);
        }
    }
}

INLINE void store_rows(global real* to, Complex* values, uint count, Axis axis, real sign) {
    uint points = axis.points, length = row_length(axis, TO_REAL);
    Complex* rows = values + points;
    if (axis.kind == ROWS) {
        for (size_t k = 0; k < points; k++) values[k].im *= sign;
    } else if (axis.kind == FROM_REAL) {
        for (size_t k = 0; 2 * k <= points; k++) {
            separate(&rows[k], &rows[length / 2 + k], values[k], values[k == 0 ? 0 : points - k]);
        }
    }
    const lanes* from = (const lanes*)(axis.kind == FROM_REAL ? rows : values);
    for (uint first = 0; first < count; first += WIDTH, from += axis.kind == TO_REAL ? 1 : length) {
        write_rows(to + first * length, from, axis.kind == TO_REAL ? 2 : 1, length, count - first);
    }
}

// What to prefetch for the vector of lines that begins at `line`. Columns past the end of a run are in the next.
INLINE Ahead ahead_at(global real* output, global const real* input, Axis axis, size_t run, size_t line) {
    size_t from = line * row_length(axis, FROM_REAL), to = line * row_length(axis, TO_REAL);
    size_t step = 64, count = axis.points * sizeof(Complex) / step;
    if (axis.kind == COLUMNS) {
        size_t padded = (axis.stride + WIDTH - 1) / WIDTH * WIDTH;
        if (line >= padded) run += (size_t)axis.points * axis.stride, line -= padded;
        // A vector's first cache line is the last of the vector before it.
        from = to = 2 * (run + line + WIDTH) - 1;
        step = axis.stride * sizeof(real2), count = axis.points;
    }
    Ahead ahead = {(size_t)input + from * sizeof(real), (size_t)output + to * sizeof(real), step, count};
    return ahead;
}

kernel void transform_axis_vectors(global real* output, global const real* input,
                                   global const real2* restrict twiddles, global const uint* restrict order, Axis axis,
                                   real sign) {
    Complex values[CAPACITY];
    if (!input) input = output;
    // No tile crosses from one run of adjacent lines to the next.
    uint adjacent = axis.kind == COLUMNS ? axis.stride : axis.lines, tiles = (adjacent + axis.tile - 1) / axis.tile;
    size_t first = get_global_id(0) % tiles * axis.tile, end = min(first + axis.tile, (size_t)adjacent);
    size_t run = get_global_id(0) / tiles * axis.points * axis.stride;
    uint step = axis.kind == COLUMNS ? axis.tile : axis.kind == ROWS ? WIDTH : 2 * WIDTH;
    for (size_t line = first; line < end; line += step) {
        uint count = min((size_t)step, end - line), packs = axis.kind == COLUMNS ? (count + WIDTH - 1) / WIDTH : 1;
        if (axis.kind == COLUMNS) {
            load_columns(values, (global const real2*)input + run + line, count, axis, order, sign);
        } else {
            load_rows(values, input + line * row_length(axis, FROM_REAL), count, axis, order, sign);
        }
        for (uint pack = 0; pack < packs; pack++) {
            Ahead ahead = ahead_at(output, input, axis, run, line + step + pack * WIDTH);
            transform_columns(values + pack * (axis.points + 1), axis.points, order + axis.points, twiddles, ahead);
        }
        if (axis.kind == COLUMNS) {
            store_columns((global real2*)output + run + line, values, count, axis, sign);
        } else {
            store_rows(output + line * row_length(axis, TO_REAL), values, count, axis, sign);
        }
    }
}
