// The weights that moments.cl reads. WIDTH is 1.

// One species' weights at a step of a run, on both sides. `pulls` points to the upper slot. For a product, that slot
// gets up + down and the lower one i (up - down), which the real and imaginary parts of the axial factor multiply.
INLINE void find_weights(real2 sets[2][SETS], global const real4* pulls, global const real* centres, Tile tile,
                         uint step, global const real* row, uint gaussians, Lattice lattice) {
    BROADCAST(centre, centres[field * TILE], CENTRE_REALS);
    real4 pull[SIDES];
    UNROLL for (int side = 0; side < SIDES; side++) pull[side] = pulls[side * TILE];
    real metric = 0, f = 0;
    UNROLL for (int side = 0; side < SIDES; side++) {
        real offset = offset_of(tile, step, side, lattice.stride), l = centre[L] + offset;
        if (side == 0 || METHOD != PRODUCT) {
            metric = metric_at(centre, offset, lattice);
            f = form_factor(row, gaussians, metric);
        }
        real2 weight = f * pull[side].xy + row[1] * pull[side].zw;
        sets[side][PLAIN_SET] = weight, sets[side][L_SET] = l * weight;
        sets[side][SQUARE_SET] = (ANISOTROPIC ? l * l : metric) * weight;
        sets[side][PRIME_SET] = pull[side].xy, sets[side][DOUBLE_PRIME_SET] = pull[side].zw;
    }
    UNROLL for (int set = 0; METHOD == PRODUCT && set < SETS; set++) {
        real2 up = sets[0][set], down = sets[1][set];
        sets[0][set] = up + down, sets[1][set] = (real2)(down.y - up.y, up.x - down.x);
    }
}

// Writes those of point `point` of tile `number` among the tile's `weights`, which may be in any address space.
#define SPREAD(weights, number, tile, point)                                                                 \
    {                                                                                                        \
        uint step = (point) / TILE, lane = (point) % TILE, slot = SIDES * step * TILE + lane;                \
        real2 sets[2][SETS];                                                                                 \
        find_weights(sets, pulls + tile.first_slot + slot,                                                   \
                     centres + (size_t)(number) * CENTRE_REALS * TILE + lane, tile, step,                    \
                     form_factors + species * (2 + 2 * gaussians), gaussians, lattice);                      \
        UNROLL for (int i = 0; i < SIDES * SETS; i++) {                                                      \
            (weights)[(slot + i / SETS * TILE) * SETS + i % SETS] = sets[i / SETS][i % SETS];                \
        }                                                                                                    \
    }
