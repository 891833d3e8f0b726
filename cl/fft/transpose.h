// Copies between rows in global memory and vectors in private memory that have one row in each lane.

// The reals in 16 bytes. CPUs shuffle cheaply within such a part of a vector, and move whole parts.
#define PART (WIDTH * REAL_BITS < 128 ? WIDTH : 128 / REAL_BITS)

// Transposes WIDTH x WIDTH reals. Each round pairs the vectors at a distance, and takes one shuffle for each.
INLINE void transpose(Lanes* v) {
    UNROLL for (int distance = WIDTH / 2; distance > 0; distance /= 2) {
        UNROLL for (int j = 0; j < WIDTH; j++) {
            if (j & distance) continue;
            Lanes a = v[j], b = v[j + distance];
            UNROLL for (int i = 0; i < WIDTH; i++) {
                bool swaps = distance >= PART, takes_b = i & (swaps ? distance : 1);
                int low = swaps ? i & ~distance : i / PART * PART + i % PART / 2;
                int high = low + (swaps ? distance : PART / 2);
                v[j].lane[i] = takes_b ? b.lane[low] : a.lane[low];
                v[j + distance].lane[i] = takes_b ? b.lane[high] : a.lane[high];
            }
        }
    }
}

// Lane i of to[n] becomes from[i][n]. Lanes past `rows`, which is at least 1, repeat the last row.
INLINE void read_rows(lanes* to, global const real* from, size_t length, size_t rows) {
    if (length < WIDTH || rows < WIDTH) {
        for (size_t i = 0; i < WIDTH; i++) {
            for (size_t n = 0; n < length; n++) ((real*)&to[n])[i] = from[min(i, rows - 1) * length + n];
        }
        return;
    }
    for (size_t next = 0; next < length; next += WIDTH) {
        // The last block overlaps the one before it.
        size_t n = min(next, length - WIDTH);
        Lanes block[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) block[i].all = load_lanes(from + i * length + n);
        transpose(block);
        UNROLL for (int i = 0; i < WIDTH; i++) to[n + i] = block[i].all;
    }
}

// to[i][n] becomes lane i of from[n * step], for i < rows.
INLINE void write_rows(global real* to, const lanes* from, size_t step, size_t length, size_t rows) {
    if (length < WIDTH || rows < WIDTH) {
        for (size_t i = 0; i < min(rows, (size_t)WIDTH); i++) {
            for (size_t n = 0; n < length; n++) to[i * length + n] = ((const real*)&from[n * step])[i];
        }
        return;
    }
    for (size_t next = 0; next < length; next += WIDTH) {
        size_t n = min(next, length - WIDTH);
        Lanes block[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) block[i].all = from[(n + i) * step];
        transpose(block);
        UNROLL for (int i = 0; i < WIDTH; i++) store_lanes(block[i].all, to + i * length + n);
    }
}
