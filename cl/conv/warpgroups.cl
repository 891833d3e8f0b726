// The implicit matrix product of implicit_gemm.cl, for Hopper's asynchronous matrix instruction. Each warp has 16
// pixels of the tile and all its filters, and a step has 8 chunks.
//
// Each half of a step is one group of products. While one group runs, the next one's pixels are loaded into registers,
// so the matrix units always have work queued, even across the barrier. Local memory is a ring of STAGES steps. One is
// multiplied, the one before is being refilled, and the others are in flight or have arrived.
//
// The program is chunks.h, gather.h, products.h, store.h, wgmma.h, filter_ring.h, either stages.h or patch.h, and this
// file.
//
// Defines:
//   STAGES  the steps that local memory holds, at least 3

#if INSTRUCTION == WGMMA
INLINE void prefetch_line(global const void* address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"((ulong)address));
}
#endif

INLINE void fetch(Pixels* pixels, local Chunk* memory, local ulong* arrivals, Tile tile, Geometry g, uint stage,
                  int step) {
    if (step >= tile.steps) return;
    uint packed = prepare_step(pixels, memory, g, stage, step);
    fetch_stage(memory, arrivals, stage, tile.weights + packed * FILTER_CHUNKS);
}

// The parameters are those of `convolve_matrix`.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_warpgroups(
    LAYER_PARAMETERS(Chunk), global const Chunk* restrict arranged, int chunks, int steps, int rows, int columns) {
    local Chunk memory[MEMORY_CHUNKS + (STAGES + 1) / 2] RING_ALIGNMENT;
    local ulong* arrivals = (local ulong*)(memory + MEMORY_CHUNKS);
    Tile tile = own_tile(ARRANGED ? arranged : (global const Chunk*)input, weights, g, chunks, steps, rows, columns);
    open_ring(arrivals);
    Pixels pixels;
    open_pixels(&pixels, memory, tile, g, formula);
    UNROLL for (int step = 0; step < STAGES - 1; step++) {
        fetch(&pixels, memory, arrivals, tile, g, step, step);
        if (step == STAGES - 2) fetch_second_patch(&pixels, memory, g);
        close_batch();
    }
    global const Sum* offsets = IS_FLOAT ? (global const Sum*)bias : (global const Sum*)tile.corrections;
#if INSTRUCTION == WGMMA
    // No other work hides the stores' wait for what they read.
    if (get_local_id(0) < TILE_FILTERS) {
        uint filter = min(tile.first_filter + (uint)get_local_id(0), g.group_filters - 1u);
        filter += tile.group * g.group_filters;
        prefetch_line(offsets + filter);
        if (!IS_FLOAT) prefetch_line(bias + filter), prefetch_line(per_filter + filter);
    }
#endif
    Sums sums = {{{0}}};
    hold_sums(sums);
    finish_batches(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);

    Fragments first, second;
    uint indices[OWN_PIXELS], stage = 0, free_stage = STAGES - 1, parity = 0;
    locate_pixels(&pixels, indices, g, stage, false);
    load_fragments(&first, memory, indices);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        await_stage(arrivals, stage, parity);
        start_products(sums, &first, memory + stage * FILTER_CHUNKS, 0);
        locate_pixels(&pixels, indices, g, stage, true);
        finish_products(1);
        load_fragments(&second, memory, indices);
        start_products(sums, &second, memory + stage * FILTER_CHUNKS, HALF_STEP);

        // After this the next step's pixels have arrived, and every warp has finished the step before this one.
        finish_batches(STAGES - 3);
        barrier(CLK_LOCAL_MEM_FENCE);
        replace_patch(&pixels, memory, g);
        uint next_stage = stage == STAGES - 1 ? 0 : stage + 1;
        locate_pixels(&pixels, indices, g, next_stage, false);
        finish_products(1);
        load_fragments(&first, memory, indices);
        fetch(&pixels, memory, arrivals, tile, g, free_stage, step + STAGES - 1);
        close_batch();
        free_stage = stage, stage = next_stage, parity ^= stage == 0;
    }
    finish_products(0);
    hold_sums(sums);

    DECLARE_EPILOGUE;
    uint first_pixel = tile.first_pixel + (uint)get_local_id(0) / 32 * WARP_PIXELS;
    UNROLL for (int slab = 0; slab < SLABS; slab++) {
        uint first_filter = tile.first_filter + slab * WARP_FILTERS;
        store_block(&epilogue, g, sums[slab], offsets, first_pixel, first_filter, tile.group);
    }
}
