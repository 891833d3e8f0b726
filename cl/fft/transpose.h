// Shuffles for CPUs, and copies between rows in global memory and private vectors that have one row in each lane.

// The reals in 16 bytes. CPUs shuffle cheaply within such a part of a vector, and move whole parts.
#define PART (WIDTH * REAL_BITS < 128 ? WIDTH : 128 / REAL_BITS)

// POCL's vload and vstore are scalar code, which its optimiser would mix into three times as many shuffles.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
typedef lanes __attribute__((aligned(sizeof(real)))) unaligned_lanes;
#define load_whole(pointer) (*(global const unaligned_lanes*)(pointer))
#define store_whole(value, pointer) (*(global unaligned_lanes*)(pointer) = (value))
#else
#define load_whole load_lanes
#define store_whole store_lanes
#endif

// Lane i of the result is lane `index` of b if `takes_b`, or else of a. Both are expressions of i.
#define SHUFFLE(result, takes_b, index)                                                 \
    {                                                                                   \
        Lanes first = {a}, second = {b}, mixed;                                         \
        UNROLL for (int i = 0; i < WIDTH; i++) {                                        \
            mixed.lane[i] = (takes_b) ? second.lane[index] : first.lane[index];         \
        }                                                                               \
        result = mixed.all;                                                             \
    }

// Within each part, the lanes of a and b in turn. `low` takes the first half of them.
INLINE void interleave(lanes* low, lanes* high, lanes a, lanes b) {
    SHUFFLE(*low, i % PART % 2, i / PART * PART + i % PART / 2)
    SHUFFLE(*high, (i % PART + PART) % 2, i / PART * PART + (i % PART + PART) / 2)
}

// The inverse of `interleave`.
INLINE void deinterleave(lanes* even, lanes* odd, lanes a, lanes b) {
    SHUFFLE(*even, 2 * (i % PART) >= PART, i / PART * PART + 2 * i % PART)
    SHUFFLE(*odd, 2 * (i % PART) + 1 >= PART, i / PART * PART + (2 * i + 1) % PART)
}

// Transposes WIDTH x WIDTH reals. Each round pairs the vectors at a distance, and takes one shuffle for each.
INLINE void transpose(lanes* v) {
    UNROLL for (int distance = WIDTH / 2; distance > 0; distance /= 2) {
        UNROLL for (int j = 0; j < WIDTH; j++) {
            if (j & distance) continue;
            lanes a = v[j], b = v[j + distance];
            if (distance < PART) {
                interleave(&v[j], &v[j + distance], a, b);
            } else {
                SHUFFLE(v[j], i & distance, i & ~distance)
                SHUFFLE(v[j + distance], i & distance, i | distance)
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
        lanes block[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) block[i] = load_whole(from + i * length + n);
        transpose(block);
        UNROLL for (int i = 0; i < WIDTH; i++) to[n + i] = block[i];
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
        lanes block[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) block[i] = from[(n + i) * step];
        transpose(block);
        UNROLL for (int i = 0; i < WIDTH; i++) store_whole(block[i], to + i * length + n);
    }
}
