// The kernels that write interleaved vectors. multivector.h has the layout and the defines. `length` counts numbers.

#if IS_INTERLEAVED
// An index into vectors that are not interleaved. A vector past the last reads the last, so that loads need no branch.
#define INDEX_OF_VECTOR(v, index) ((size_t)min(FIRST_VECTOR + v, vectors - 1) * length + index)

kernel void interleave(global number* restrict interleaved, global const number* restrict x, uint length,
                       uint vectors) {
    FOR_EACH_INDEX(index, length) {
        Interleaved column;
        UNROLL for (uint v = 0; v < VECTORS; v++) column.of[v] = x[INDEX_OF_VECTOR(v, index)];
        store_interleaved(&column, interleaved + FIRST_VALUE(length), index);
    }
}

// update_direction of cg.cl, or update_solution if z is null, for an interleaved p. x and z are not interleaved.
kernel void update_interleaved(global number* restrict p, global number* restrict x, global const number* restrict z,
                               uint length, uint vectors, global const real2* restrict partial_sums,
                               global const real2* restrict gap_sums, uint sum_count, global Scalars* restrict current,
                               global const Scalars* restrict halfway) {
    local real2 scratch[GROUP_SIZE];
    real beta[VECTORS] = {0}, step[VECTORS] = {0};
    uint running = 0, restarting = 0;
    FOR_VECTORS_ROLLED(v) {
        uint vector = min(FIRST_VECTOR + v, vectors - 1), first_sum = vector * sum_count;
        real2 sums = add_partial_sums(partial_sums + first_sum, sum_count, scratch);
        real gap = squared_gap(gap_sums, first_sum, sum_count, scratch);
        Scalars scalars = halfway[vector];
        bool exists = vector == FIRST_VECTOR + v, runs = exists && !scalars.stop;
        running |= (uint)runs << v, restarting |= scalars.restarts << v;
        real own_beta = runs ? end_iteration(&scalars, sums, gap) : 0, own_step = scalars.alpha / scalars.scale;
        SET_AT(real, beta, v, own_beta)
        SET_AT(real, step, v, own_step)
        if (z && exists && get_global_id(0) < ITEMS_PER_ROW) current[vector] = scalars;
    }

    p += FIRST_VALUE(length);
    FOR_EACH_INDEX(index, running ? length : 0) {
        Interleaved direction = load_interleaved(p, index);
        number old_x[VECTORS], own_z[VECTORS];
        UNROLL for (uint v = 0; v < VECTORS; v++) {
            old_x[v] = x && running >> v & 1 ? x[INDEX_OF_VECTOR(v, index)] : (number)0;
            own_z[v] = z ? z[INDEX_OF_VECTOR(v, index)] : (number)0;
        }
        UNROLL for (uint v = 0; v < VECTORS; v++) {
            number old = restarting >> v & 1 ? (number)0 : direction.of[v];
            if (x && running >> v & 1) x[INDEX_OF_VECTOR(v, index)] = old_x[v] + step[v] * old;
            direction.of[v] = own_z[v] + beta[v] * old;
        }
        if (z) store_interleaved(&direction, p, index);
    }
}
#endif
