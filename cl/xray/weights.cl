// Stores one species' weights for `tile_count` tiles in global memory, where many work-groups of moments.cl read them.

kernel void compute_weights(global real2* restrict weights, global const real* restrict centres,
                            global const Tile* restrict tiles, uint first_tile, uint tile_count, Lattice lattice,
                            WEIGHT_PARAMETERS) {
    uint point = (uint)get_global_id(0) % (TILE * MAX_STEPS),
         number = first_tile + (uint)get_global_id(0) / (TILE * MAX_STEPS);
    if (number >= first_tile + tile_count) return;
    Tile tile = tiles[number];
    weights += (size_t)(tile.first_slot - tiles[first_tile].first_slot) * KINDS;
    if (point < TILE * tile.steps) STORE_WEIGHTS(weights, number, tile, point)
}
