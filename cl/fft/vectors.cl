// One pass of the FFT (see pass.h), for CPUs. A work-item copies one tile to private memory, with a column in each lane
// of a vector. It transforms the columns there by in-place decimation in time, and copies them back.
//
//   tile  | WIDTH columns | WIDTH columns | ...   ->   values[PACKS][point], in digit-reversed order until transformed
//
// `order` holds the digit-reversed position of each point, then the `radices` of stages.h.
//
// Defines:
//   WIDTH    columns in a vector
//   PACKS    vectors in a tile; they share the cache miss that each point's long stride costs
//   LONGEST  the most points in a column
//   SPLIT    the `split` of the pass's twiddles

// With a pitch that is a power of two, the packs would compete for the same cache sets.
#define PITCH (LONGEST + 1)

// One point of WIDTH columns, from column `first` on. `n` is that point's index in the tile's first column.
INLINE Complex gather(Io io, Tile tile, uint first, uint n) {
    n += first * SOURCE_STEP;
    if (n >= nonzero_length(io)) return complex_of(0, 0);
    if (SOURCE_STEP && first + WIDTH <= tile.count && n + WIDTH <= nonzero_length(io))
        return load_points(io, tile.row, n);
    Lanes re = {(lanes)0}, im = {(lanes)0};
    for (uint i = 0; i < WIDTH && first + i < tile.count && n + i * SOURCE_STEP < nonzero_length(io); i++) {
        real2 value = load_point(io, tile.row + (first + i) * ROW_STEP, n + i * SOURCE_STEP);
        re.lane[i] = value.x, im.lane[i] = value.y;
    }
    return complex_of(re.all, im.all);
}

kernel void transform_vectors(global real2* output, global const real2* restrict input,
                              global const real2* restrict stage_twiddles, global const real2* restrict pass_twiddles,
                              global const uint* restrict order, PassShape pass, IO_PARAMETERS) {
    Io io = IO_INITIALIZER;
    Tile tile = tile_at(pass, get_global_id(0), PACKS * WIDTH);
    uint packs = (tile.count + WIDTH - 1) / WIDTH, stride = pass.length / pass.points;
    Complex values[PACKS][PITCH];
    for (uint r = 0; r < pass.points; r++) {
        for (uint pack = 0; pack < packs; pack++) {
            values[pack][order[r]] = gather(io, tile, pack * WIDTH, tile.source + r * stride);
        }
    }

    for (uint pack = 0; pack < packs; pack++) {
#if !FIRST
        global const real2* table = pass_twiddles + tile.inner + pack * WIDTH;
        Complex fine[SPLIT];
        for (uint b = 0; b < SPLIT; b++) fine[b] = load_complex(table + b * pass.span);
        for (uint first = 0; first < pass.points; first += SPLIT) {
            Complex coarse = load_complex(table + (SPLIT + first / SPLIT) * pass.span);
            for (uint b = 0; b < min((uint)SPLIT, pass.points - first); b++) {
                Complex* value = &values[pack][order[first + b]];
                *value = cmul(*value, cmul(coarse, fine[b]));
            }
        }
#endif
        Ahead nothing = {0, 0, 0, 0};
        transform_columns(values[pack], pass.points, order + pass.points, stage_twiddles, nothing);
    }

    // The first pass transposes, so it stores value by value. The others do that only for a short tile's last pack.
    uint vector_stores = FIRST ? 0 : tile.count / WIDTH;
    for (uint k = 0; k < pass.points && vector_stores > 0; k++) {
        for (uint pack = 0; pack < vector_stores; pack++) {
            store_points(io, tile.row, tile.target + pack * WIDTH + k * pass.span, values[pack][k]);
        }
    }
    for (uint first = vector_stores * WIDTH; first < tile.count; first += WIDTH) {
        // 64 points stay in the L1 cache until all their lanes are stored.
        for (uint start = 0; start < pass.points; start += 64) {
            for (uint column = first; column < min(first + WIDTH, tile.count); column++) {
                const real* parts = (const real*)&values[first / WIDTH][start] + column % WIDTH;
                uint row = tile.row + column * ROW_STEP, target = tile.target + column * TARGET_STEP(pass);
                for (uint k = start; k < min(start + 64, pass.points); k++, parts += 2 * WIDTH) {
                    store_point(io, row, target + k * (FIRST ? 1 : pass.span), (real2)(parts[0], parts[WIDTH]));
                }
            }
        }
    }
}
