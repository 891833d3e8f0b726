// The halo exchange of a matrix that is split by rows over ranks. A rank's ghosts are the values of x that it needs
// from other ranks, and its border rows are the rows that use any. `rows` lists `count` rows of the rank's `length`.
// The second axis of a launch counts the vectors. Defines: as in residual.cl.

#define RHS (uint) get_group_id(1)
// A row's index in x, which is interleaved in sets of `set_size` (multivector.h), or not at all if that is 1.
#define INDEX_OF(row) (((size_t)(RHS / set_size) * length + (row)) * set_size + RHS % set_size)

// Gathers the values to send. All vectors' values of a row are adjacent, so each neighbour's message is contiguous.
kernel void pack_halo(global number* restrict packed, global const number* restrict x, uint length, uint set_size,
                      global const uint* restrict rows, uint count) {
    FOR_EACH_INDEX(i, count) packed[(size_t)i * get_num_groups(1) + RHS] = x[INDEX_OF(rows[i])];
}

// y += remote in the border rows, where `remote` holds the ghosts' terms of A x. Unless `partial_sums` is
// null, Re(x* . remote) is added to them, which completes the product's x . A x.
kernel void add_halo(global number* restrict y, global const number* restrict remote,
                     global const number* restrict x, uint length, uint set_size, global const uint* restrict rows,
                     uint count, global real2* restrict partial_sums, uint sum_count, local real2* scratch) {
    real2 dot_sum = 0;
    FOR_EACH_INDEX(i, count) {
        number value = remote[(size_t)RHS * count + i], own = x[INDEX_OF(rows[i])];
        y[(size_t)RHS * length + rows[i]] += value;
        dot_sum.s0 += real_dot(own, value);
    }
    dot_sum = group_reduce(dot_sum, scratch, false);
    if (partial_sums && get_local_id(0) == 0) partial_sums[RHS * sum_count + get_group_id(0)] += dot_sum;
}

// Recomputes b - A x in the border rows, with the terms of the ghosts.
kernel void border_residual(global number* restrict r, global const number* restrict x, global const number* restrict b,
                            uint length, CSR_PARAMETERS, global const uint* restrict rows, uint count,
                            global const uint* restrict border_offsets, global const uint* restrict border_columns,
                            global const number* restrict border_values, global const number* restrict ghosts,
                            uint ghost_count) {
    size_t first = (size_t)RHS * length;
    r += first, x += first, b += first, ghosts += (size_t)RHS * ghost_count;
    FOR_EACH_INDEX(i, count) {
        uint row = rows[i];
        Residual sum = residual_from((real2)(b[row]));
        sum = subtract_products(sum, columns, values, x, offsets[row], offsets[row + 1], 1);
        sum =
            subtract_products(sum, border_columns, border_values, ghosts, border_offsets[i], border_offsets[i + 1], 1);
        r[row] = from_pair((real2)(rounded(sum.re), rounded(sum.im)));
    }
}
