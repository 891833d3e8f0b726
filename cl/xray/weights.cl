// The weights that moments.cl reads. WIDTH is 1.

// The weights of one species for `tile_count` tiles. For a product, the upper slot gets up + down and the lower one
// i (up - down), which the real and imaginary parts of the axial factor multiply.
kernel void spread_weights(global real2* restrict weights, global const real4* restrict pulls,
                           global const real* restrict centres, global const Tile* restrict tiles, uint first_tile,
                           uint tile_count, global const real* restrict form_factors, uint species, uint gaussians,
                           Lattice lattice) {
    uint item = get_global_id(0), lane = item % TILE, step = item / TILE % ARM, number = item / TILE / ARM;
    if (number >= tile_count) return;
    Tile tile = tiles[first_tile + number];
    if (step >= tile.arm) return;
    BROADCAST(centre, centres[((size_t)(first_tile + number) * CENTRE_REALS + field) * TILE + lane], CENTRE_REALS);
    global const real* row = form_factors + species * (2 + 2 * gaussians);
    uint slot = tile.first_slot + SIDES * step * TILE + lane;

    real2 sets[2][SETS];
    real metric = 0, f = 0;
#pragma unroll
    for (int side = 0; side < SIDES; side++) {
        real offset = offset_of(tile, step, side, lattice.stride), l = centre[L] + offset;
        if (side == 0 || METHOD != PRODUCT) {
            metric = metric_at(centre, offset, lattice);
            f = form_factor(row, gaussians, metric);
        }
        real4 pull = pulls[slot + side * TILE];
        real2 weight = f * pull.xy + row[1] * pull.zw;
        sets[side][PLAIN_SET] = weight, sets[side][L_SET] = l * weight;
        sets[side][SQUARE_SET] = (ANISOTROPIC ? l * l : metric) * weight;
        sets[side][PRIME_SET] = pull.xy, sets[side][DOUBLE_PRIME_SET] = pull.zw;
    }
    weights += (size_t)(slot - tiles[first_tile].first_slot) * SETS;
#pragma unroll
    for (int set = 0; set < SETS; set++) {
        real2 up = sets[0][set], down = sets[SIDES - 1][set];
        weights[set] = METHOD == PRODUCT ? up + down : up;
        if (SIDES > 1) weights[TILE * SETS + set] = METHOD == PRODUCT ? (real2)(down.y - up.y, up.x - down.x) : down;
    }
}
