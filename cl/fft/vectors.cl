// One pass, for CPUs: a work-item copies PACKS vectors of columns to its private memory, transforms each vector there
// in place, and copies them back. Several vectors share the cost of a cache miss at each row's long stride.
//
// `order` has the place of each point, digits reversed, and then the stages' radices, ended by 0. In a stage's table,
// row p has the twiddles of the butterflies at position p.
// Defines: WIDTH, PACKS, LONGEST (the most points), SPLIT (of the twiddles).

// Planes of a power of two would share their cache sets.
#define PLANE (LONGEST + 1)

#define DEFINE_STAGE(radix)                                                                                   \
    INLINE void stage_##radix(Complex* values, uint points, uint done, global const real2* twiddles) {        \
        for (Complex* block = values; block < values + points; block += done * radix) {                       \
            for (size_t p = 0; p < done; p++) {                                                               \
                Complex v[radix];                                                                             \
                UNROLL for (size_t i = 0; i < radix; i++) v[i] = block[p + i * done];                         \
                if (p > 0) {                                                                                  \
                    UNROLL for (int i = 1; i < radix; i++) {                                                  \
                        v[i] = times(v[i], broadcast(twiddles[p * (radix - 1) + i - 1]));                     \
                    }                                                                                         \
                }                                                                                             \
                transform_##radix(v);                                                                         \
                UNROLL for (size_t i = 0; i < radix; i++) block[p + i * done] = v[i];                         \
            }                                                                                                 \
        }                                                                                                     \
    }
DEFINE_STAGE(2)
DEFINE_STAGE(3)
DEFINE_STAGE(4)
DEFINE_STAGE(5)
DEFINE_STAGE(7)
DEFINE_STAGE(8)

INLINE void transform_columns(Complex* values, uint points, global const uint* radices, global const real2* twiddles) {
    for (uint done = 1; *radices > 1; twiddles += (*radices - 1) * done, done *= *radices++) {
        switch (*radices) {
            case 2: stage_2(values, points, done, twiddles); break;
            case 3: stage_3(values, points, done, twiddles); break;
            case 4: stage_4(values, points, done, twiddles); break;
            case 5: stage_5(values, points, done, twiddles); break;
            case 7: stage_7(values, points, done, twiddles); break;
            default: stage_8(values, points, done, twiddles);
        }
    }
}

// Point n of the first column, from the columns `first` on.
INLINE Complex gather(Ends ends, Columns columns, uint first, uint n) {
    n += first * NEXT_SOURCE;
    if (n >= extent_of(ends)) return complex_of(0, 0);
    if (NEXT_SOURCE && first + WIDTH <= columns.count && n + WIDTH <= extent_of(ends))
        return load_points(ends, columns.row, n);
    Lanes re = {(lanes)0}, im = {(lanes)0};
    for (uint i = 0; i < WIDTH && first + i < columns.count && n + i * NEXT_SOURCE < extent_of(ends); i++) {
        real2 value = load_point(ends, columns.row + (first + i) * NEXT_ROW, n + i * NEXT_SOURCE);
        re.lane[i] = value.x, im.lane[i] = value.y;
    }
    return complex_of(re.all, im.all);
}

kernel void transform_vectors(global real2* output, global const real2* restrict input,
                              global const real2* restrict stage_twiddles, global const real2* restrict pass_twiddles,
                              global const uint* restrict order, Pass pass, END_PARAMETERS) {
    Ends ends = ENDS;
    Columns columns = columns_of(pass, get_global_id(0), PACKS * WIDTH);
    uint packs = (columns.count + WIDTH - 1) / WIDTH, stride = pass.length / pass.points;
    Complex values[PACKS][PLANE];
    for (uint r = 0; r < pass.points; r++) {
        for (uint pack = 0; pack < packs; pack++) {
            values[pack][order[r]] = gather(ends, columns, pack * WIDTH, columns.source + r * stride);
        }
    }

    for (uint pack = 0; pack < packs; pack++) {
#if !FIRST
        global const real2* table = pass_twiddles + columns.inner + pack * WIDTH;
        Complex fine[SPLIT];
        for (uint b = 0; b < SPLIT; b++) fine[b] = load_complex(table + b * pass.done);
        for (uint first = 0; first < pass.points; first += SPLIT) {
            Complex coarse = load_complex(table + (SPLIT + first / SPLIT) * pass.done);
            for (uint b = 0; b < min((uint)SPLIT, pass.points - first); b++) {
                Complex* value = &values[pack][order[first + b]];
                *value = times(*value, times(coarse, fine[b]));
            }
        }
#endif
        transform_columns(values[pack], pass.points, order + pass.points, stage_twiddles);
    }

    // The first pass turns the columns into rows, and the others leave only a ragged end to go value by value.
    uint whole = FIRST ? 0 : columns.count / WIDTH;
    for (uint k = 0; k < pass.points && whole > 0; k++) {
        for (uint pack = 0; pack < whole; pack++) {
            store_points(ends, columns.row, columns.target + pack * WIDTH + k * pass.done, values[pack][k]);
        }
    }
    for (uint first = whole * WIDTH; first < columns.count; first += WIDTH) {
        // A few points at a time, which then stay in the first cache for all the lanes.
        for (uint start = 0; start < pass.points; start += 64) {
            for (uint column = first; column < min(first + WIDTH, columns.count); column++) {
                const real* parts = (const real*)&values[first / WIDTH][start] + column % WIDTH;
                uint row = columns.row + column * NEXT_ROW, target = columns.target + column * NEXT_TARGET(pass);
                for (uint k = start; k < min(start + 64, pass.points); k++, parts += 2 * WIDTH) {
                    store_point(ends, row, target + k * (FIRST ? 1 : pass.done), (real2)(parts[0], parts[WIDTH]));
                }
            }
        }
    }
}
