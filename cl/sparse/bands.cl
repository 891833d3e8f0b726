// For CPUs: a slice of DIAGONALS whose rows are in order reads whole stretches of x, so it goes in vectors.

#define SWEEPS_BANDS (IS_SLICED && GROUP_SIZE == 1 && BLOCK == 1 && TOGETHER == 1 && !COMPLEX && ROLE != DIRECTION)
#if SWEEPS_BANDS
// Does nothing and returns false if a stretch would leave x.
INLINE bool multiply_band(Job* job, Slice slice, uint first_row, global const real* values,
                          global const uint* indices) {
    uint steps = slice.steps_and_kind / 256;
    global const int2* diagonals = (global const int2*)(indices + slice.first_index);
    if (steps == 0 || (long)first_row + diagonals[0].x < 0) return false;
    if ((long)first_row + diagonals[steps - 1].x + SLICE > job->columns) return false;

    union {
        real8 pack[SLICE / 8];
        real of[SLICE];
    } sum = {{0}};
    values += slice.first_step * SLICE;
    for (uint step = 0; step < steps; step++, values += SLICE) {
        global const real* factors = job->x + (first_row + diagonals[step].x);
        UNROLL for (uint i = 0; i < SLICE / 8; i++) {
            // A row without this entry must not take a NaN from x.
            int8 has_entry = diagonals[step].y >> 8 * i & (int8)(1, 2, 4, 8, 16, 32, 64, 128);
            real8 factor = PASTE(convert_, real8)(has_entry) != 0 ? vload8(i, factors) : (real8)0;
            sum.pack[i] += vload8(i, values) * factor;
        }
    }
    for (uint row = first_row; row < first_row + SLICE; row++) {
        finish_row(job, 0, row, own_factor(job, 0, row), sum.of[row - first_row]);
    }
    return true;
}
#endif
