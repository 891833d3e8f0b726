// output[i][j][k] = the sum over the taps of j of weight * input[i][index][k]. This resizes, pads and gathers along one
// axis. A work-item does `run` vectors in a row, over the ends of rows.
//
// Defines:
//   TAPS                     for each j. A single tap has no weight, and gives `fill` if its index is negative.
//   INPUT_TYPE, OUTPUT_TYPE  of the arrays

kernel void resample_values(global uchar* restrict output, global const uchar* restrict input,
                            global const Tap* restrict taps, float fill, uint from, uint to, uint inner, uint vectors,
                            uint run) {
    uint first = get_global_id(0) * run, per_row = (inner + WIDTH - 1) / WIDTH;
    if (first >= vectors) return;
    uint row = first / per_row, vector = first % per_row, i = row / to, j = row % to;

    for (uint left = min(run, vectors - first); left > 0; row++, vector = 0) {
        Tap own[TAPS];
        UNROLL for (int t = 0; t < TAPS; t++) own[t] = taps[(size_t)j * TAPS + t];
        for (; vector < per_row && left > 0; vector++, left--) {
            int k = start_of_vector(vector, inner);
            lanes sum = TAPS == 1 ? fill : 0;
            UNROLL for (int t = 0; t < TAPS; t++) {
                if (TAPS == 1 && own[t].index < 0) continue;
                lanes values = load_values(INPUT_TYPE, input, (i * from + own[t].index) * inner + k);
                sum = TAPS == 1 ? values : sum + own[t].weight * values;
            }
            store_values(OUTPUT_TYPE, output, row * inner + k, sum);
        }
        if (++j == to) j = 0, i++;
    }
}
