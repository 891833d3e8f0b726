// The weights of one species for `tile_count` tiles, where many work-groups will read them.

kernel void spread_weights(global real2* restrict weights, global const real* restrict centres,
                           global const Tile* restrict tiles, uint first_tile, uint tile_count, Lattice lattice,
                           PULL_PARAMETERS) {
    uint point = (uint)get_global_id(0) % (TILE * ARM), number = first_tile + (uint)get_global_id(0) / (TILE * ARM);
    if (number >= first_tile + tile_count) return;
    Tile tile = tiles[number];
    weights += (size_t)(tile.first_slot - tiles[first_tile].first_slot) * SETS;
    if (point < TILE * tile.arm) SPREAD(weights, number, tile, point)
}
