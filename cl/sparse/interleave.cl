// The kernels that write interleaved vectors, as multivector.h describes them.

#if IS_INTERLEAVED
// Vectors past the last repeat it, so that loads need no branch.
#define PLACE(v, index) ((size_t)min(FIRST_VECTOR + v, vectors - 1) * length + index)

kernel void interleave(global number* restrict interleaved, global const number* restrict x, uint length,
                       uint vectors) {
    FOR_SHARE_OF(index, length) {
        Column column;
        UNROLL for (uint v = 0; v < VECTORS; v++) column.of[v] = x[PLACE(v, index)];
        store_column(&column, interleaved + FIRST_VALUE(length), index);
    }
}

// update_direction of iterate.cl for a p that is interleaved, or update_solution if z is null.
kernel void update_interleaved(global number* restrict p, global number* restrict x, global const number* restrict z,
                               uint length, uint vectors, global const real2* restrict shares,
                               global const real2* restrict gap_shares, uint share_count,
                               global Scalars* restrict current, global const Scalars* restrict halfway) {
    local real2 scratch[GROUP_SIZE];
    real beta[VECTORS] = {0}, step[VECTORS] = {0};
    uint running = 0, restarting = 0;
    FOR_VECTORS_IN_TURN(v) {
        uint vector = min(FIRST_VECTOR + v, vectors - 1), first_share = vector * share_count;
        real2 sums = sum_shares(shares + first_share, share_count, scratch);
        real gap = sum_gaps(gap_shares, first_share, share_count, scratch);
        Scalars scalars = halfway[vector];
        bool exists = vector == FIRST_VECTOR + v, runs = exists && !scalars.stop;
        running |= (uint)runs << v, restarting |= scalars.restarts << v;
        real own_beta = runs ? conclude(&scalars, sums, gap) : 0, own_step = scalars.alpha / scalars.scale;
        SET_AT(real, beta, v, own_beta)
        SET_AT(real, step, v, own_step)
        if (z && exists && get_global_id(0) < ABREAST) current[vector] = scalars;
    }

    p += FIRST_VALUE(length);
    FOR_SHARE_OF(index, running ? length : 0) {
        Column direction = load_column(p, index);
        number old_x[VECTORS], own_z[VECTORS];
        UNROLL for (uint v = 0; v < VECTORS; v++) {
            old_x[v] = x && running >> v & 1 ? x[PLACE(v, index)] : (number)0;
            own_z[v] = z ? z[PLACE(v, index)] : (number)0;
        }
        UNROLL for (uint v = 0; v < VECTORS; v++) {
            number old = restarting >> v & 1 ? (number)0 : direction.of[v];
            if (x && running >> v & 1) x[PLACE(v, index)] = old_x[v] + step[v] * old;
            direction.of[v] = own_z[v] + beta[v] * old;
        }
        if (z) store_column(&direction, p, index);
    }
}
#endif
