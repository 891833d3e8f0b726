// The kernels of a matrix that is split by rows. Ghosts are the values that a part needs from other parts, and its
// border rows are those that use any. The second axis of a launch counts the vectors.

#define OWN (uint) get_group_id(1)
// For vectors that are interleaved in sets of `together`, as in multivector.h; 1 if they are not.
#define PLACE_OF(row) (((size_t)(OWN / together) * length + (row)) * together + OWN % together)

// All vectors' values of a row lie side by side, so that each neighbour's message is one stretch.
kernel void pack_halo(global number* restrict packed, global const number* restrict x, uint length, uint together,
                      global const uint* restrict rows, uint count) {
    FOR_SHARE_OF(i, count) packed[(size_t)i * get_num_groups(1) + OWN] = x[PLACE_OF(rows[i])];
}

// y += factor * remote at the border rows. Unless `shares` is null, Re(x* . remote) is added to those of each vector.
kernel void add_halo(global number* restrict y, global const number* restrict remote, real factor,
                     global const number* restrict x, uint length, uint together, global const uint* restrict rows,
                     uint count, global real2* restrict shares, uint share_count, local real2* scratch) {
    real2 share = 0;
    FOR_SHARE_OF(i, count) {
        number value = remote[(size_t)OWN * count + i], own = x[PLACE_OF(rows[i])];
        y[(size_t)OWN * length + rows[i]] += factor * value;
        share.s0 += real_dot(own, value);
    }
    share = group_reduce(share, scratch, false);
    if (shares && get_local_id(0) == 0) shares[OWN * share_count + get_group_id(0)] += share;
}

// true_residual again for the border rows, now with their ghosts.
kernel void border_residual(global number* restrict r, global const number* restrict x, global const number* restrict b,
                            uint length, CSR_PARAMETERS, global const uint* restrict rows, uint count,
                            global const uint* restrict border_offsets, global const uint* restrict border_columns,
                            global const number* restrict border_values, global const number* restrict ghosts,
                            uint ghost_count) {
    size_t first = (size_t)OWN * length;
    r += first, x += first, b += first, ghosts += (size_t)OWN * ghost_count;
    FOR_SHARE_OF(i, count) {
        uint row = rows[i];
        Remainder sum = remainder_of((real2)(b[row]));
        sum = subtract_products(sum, columns, values, x, offsets[row], offsets[row + 1], 1);
        sum =
            subtract_products(sum, border_columns, border_values, ghosts, border_offsets[i], border_offsets[i + 1], 1);
        r[row] = from_pair((real2)(rounded(sum.re), rounded(sum.im)));
    }
}
