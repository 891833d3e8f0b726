// One layer as the matrix product of implicit_gemm.h, with a work-group for each tile.

// `Tile` in gather.h describes the last four parameters.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_matrix(
    LAYER_PARAMETERS(Chunk), global const Chunk* restrict arranged, int chunks, int steps, int rows, int columns) {
    local Chunk stages[STAGES * STAGE_CHUNKS];
    global const Chunk* source = ARRANGED ? arranged : (global const Chunk*)input;
    Tile tile = tile_at(get_group_id(0), source, weights, g, chunks, steps, rows, columns);
    Gather gather;
    init_gather(&gather, tile, g, formula, (local uint2*)stages);
    UNROLL for (int step = 0; step < STAGES; step++) {
        if (step < steps) fetch_step(&gather, stages + step * STAGE_CHUNKS);
        close_batch();
    }
    DECLARE_EPILOGUE;
    finish_tile(epilogue, g, tile, &gather, stages);
}
