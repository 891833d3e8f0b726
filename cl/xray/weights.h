// The weights by which moments.cl multiplies an image's terms. V' and V'' are a slot's adjoints, from mates.cl, and
// W = (f0 + f') V' + f'' V'' for one species. `weights` is [slot][kind]. WIDTH is 1, and terms.h has the other defines.

// The weights at one step of a run, on both sides. `adjoints` points to the upper slot. For PRODUCT, that slot gets
// up + down and the lower one i (up - down), which the real and imaginary parts of the axial factor multiply.
INLINE void find_weights(real2 values[2][KINDS], global const real4* adjoints, global const real* centres,
                         Tile tile, uint step, global const real* row, uint gaussians, Lattice lattice) {
    BROADCAST(centre, centres[field * TILE], CENTRE_REALS);
    real4 adjoint[SIDES];
    UNROLL for (int side = 0; side < SIDES; side++) adjoint[side] = adjoints[side * TILE];
    real d_star_sq = 0, f = 0;
    UNROLL for (int side = 0; side < SIDES; side++) {
        real offset = offset_of(tile, step, side, lattice.stride), l = centre[L] + offset;
        if (side == 0 || METHOD != PRODUCT) {
            d_star_sq = d_star_sq_at(centre, offset, lattice);
            f = form_factor(row, gaussians, d_star_sq);
        }
        real2 weight = f * adjoint[side].xy + row[1] * adjoint[side].zw;
        values[side][W] = weight, values[side][L_W] = l * weight;
        values[side][SQUARE_W] = (ANISOTROPIC ? l * l : d_star_sq) * weight;
        values[side][V_PRIME] = adjoint[side].xy, values[side][V_DOUBLE_PRIME] = adjoint[side].zw;
    }
    UNROLL for (int kind = 0; METHOD == PRODUCT && kind < KINDS; kind++) {
        real2 up = values[0][kind], down = values[1][kind];
        values[0][kind] = up + down, values[1][kind] = (real2)(down.y - up.y, up.x - down.x);
    }
}

// Stores the weights of `point` = step * TILE + run in tile `number`. The tile's `weights` may be in any address space.
#define STORE_WEIGHTS(weights, number, tile, point)                                                  \
    {                                                                                                \
        uint step = (point) / TILE, lane = (point) % TILE, slot = SIDES * step * TILE + lane;        \
        real2 values[2][KINDS];                                                                      \
        find_weights(values, adjoints + tile.first_slot + slot,                                      \
                     centres + (size_t)(number) * CENTRE_REALS * TILE + lane, tile, step,            \
                     form_factors + species * (2 + 2 * gaussians), gaussians, lattice);              \
        UNROLL for (int i = 0; i < SIDES * KINDS; i++) {                                             \
            (weights)[(slot + i / KINDS * TILE) * KINDS + i % KINDS] = values[i / KINDS][i % KINDS]; \
        }                                                                                            \
    }
