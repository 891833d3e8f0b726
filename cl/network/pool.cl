// The maximum, the sum or the mean under a window that slides over images in NHWC. A reduction is a pool whose window
// is a whole axis. A work-item does `run` vectors of channels in a row, over the ends of pixels.
//
// Defines:
//   REDUCTION                one of the values in window.h
//   INPUT_TYPE, OUTPUT_TYPE  of the arrays
//   IS_SERIAL                1 on CPUs

#define BATCH 9
#define TAP(r, c) ((n * pool.size[0] + top + (r) * pool.dilations[0]) * pool.size[1] + side + (c) * pool.dilations[1])
#define COMBINED(total, value) (REDUCTION == LARGEST ? LARGER(total, value) : (total) + (value))

kernel void pool_values(global uchar* restrict output, global const uchar* restrict input, Pool pool) {
    uint first = get_global_id(0) * pool.run, per_pixel = (pool.channels + WIDTH - 1) / WIDTH;
    if (first >= pool.vectors) return;
    uint pixel = first / per_pixel, vector = first % per_pixel, row = pixel / pool.out_size[1];
    int x = pixel % pool.out_size[1], y = row % pool.out_size[0], n = row / pool.out_size[0];

    for (uint left = min(pool.run, pool.vectors - first); left > 0; pixel++, vector = 0) {
        int top = y * pool.strides[0] - pool.pads[0], side = x * pool.strides[1] - pool.pads[1];
        int2 rows = taps_within(&pool, 0, top, 0, pool.size[0]), columns = taps_within(&pool, 1, side, 0, pool.size[1]);
        float divisor = REDUCTION == MEAN ? counted_taps(&pool, top, side) : pool.divisor;
        for (; vector < per_pixel && left > 0; vector++, left--) {
            int channel = start_of_vector(vector, pool.channels);
            lanes total = REDUCTION == LARGEST ? -INFINITY : 0;
#if !IS_SERIAL
            // A GPU waits long for each load, so it starts several at once. Those past the end repeat the last.
            int r = rows.x, c = columns.x, count = (rows.y - rows.x) * (columns.y - columns.x);
            for (int done = 0; done < count; done += BATCH) {
                lanes values[BATCH];
                UNROLL for (int i = 0; i < BATCH; i++) {
                    values[i] = load_values(INPUT_TYPE, input, TAP(r, c) * pool.channels + channel);
                    if (done + i + 1 < count && ++c == columns.y) c = columns.x, r++;
                }
                UNROLL for (int i = 0; i < BATCH; i++) {
                    if (REDUCTION == LARGEST || done + i < count) total = COMBINED(total, values[i]);
                }
            }
#else
            for (int r = rows.x; r < rows.y; r++) {
                for (int c = columns.x; c < columns.y; c++) {
                    lanes value = load_values(INPUT_TYPE, input, TAP(r, c) * pool.channels + channel);
                    total = COMBINED(total, value);
                }
            }
#endif
            if (REDUCTION != LARGEST) total /= divisor;
            store_values(OUTPUT_TYPE, output, pixel * pool.channels + channel, total);
        }
        if (++x == pool.out_size[1]) {
            x = 0;
            if (++y == pool.out_size[0]) y = 0, n++;
        }
    }
}
