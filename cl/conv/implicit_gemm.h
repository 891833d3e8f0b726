// Convolution for GPUs as an implicit matrix product (Chetlur et al., 2014), of values in their stored type:
//   output[pixel][filter] = sum over depth of input[pixel][depth] * weights[filter][depth]
// `pixel` runs over the whole batch, and `depth` over taps and channels. The input's matrix (im2col) is never stored.
//
// A work-group computes TILE_PIXELS x TILE_FILTERS outputs, in WARPS blocks of SPLIT warps each. It goes along
// the depth in steps of STEP_CHUNKS chunks. Local memory is a ring of STAGES steps: while one is multiplied, the copies
// of the next ones are in flight. A block's warps divide each step among them, and add up their sums at the end.
// `weights` is [panel of filters][step][filter][chunk], from pack_chunks.cl; for integers, one correction
// for each filter follows.
//
// The program is chunks.h (layouts), products.h (instructions), store.h (outputs), gather.h (copies), this file and
// a kernel, after the headers of all convolutions: geometry.h, numbers.h and epilogue.h.
//
// Defines:
//   STAGES     the steps that local memory holds, at least 2
//   SPLIT      the warps that share one block of outputs, each with WARP_CHUNKS of every step
//   TF32_MATH  for f32 on matrix units: 1 rounds to TF32, and 0 also multiplies the remainders (see products.h)

#define PIXEL_WARPS (TILE_PIXELS / WARP_PIXELS)
#define WARPS (PIXEL_WARPS * (TILE_FILTERS / WARP_FILTERS))
#define WARP_CHUNKS (STEP_CHUNKS / SPLIT)
#define EACH_PIXEL UNROLL for (int p = 0; p < ITEM_PIXELS; p++)
#define EACH_SUM EACH_PIXEL UNROLL for (int f = 0; f < COLUMNS; f++)

// A warp's first pixel and filter within the tile, and its first chunk within each step.
typedef struct {
    uint pixel, filter, chunk;
} Warp;

#if INSTRUCTION == MMA
#define IS_COMPENSATED (ARITHMETIC == SINGLE && !TF32_MATH)

// A work-item's registers of the operands of `mma`, for the warp's whole block over two chunks of depth.
typedef struct {
    uint pixels[2 * ITEM_PIXELS], filters[ITEM_FILTERS];
} Fragments;

INLINE void load_fragments(Fragments* operands, local const Chunk* stage, Warp warp, uint chunk) {
    uint lane = (uint)get_local_id(0) % 32, start = (uint)(size_t)stage;
    uint pixels = chunk_index(warp.pixel + warp_pixel(lane % 8, lane / 8 % 2), warp.chunk + lane / 16, PIXEL_RUN);
    uint filters = chunk_index(warp.filter + lane % 8 + lane / 16 * 8, warp.chunk + lane / 8 % 2, 1);
    filters = start + (filters ^ chunk) * 16 + TILE_PIXELS * STEP_CHUNKS * 16;
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += 2) {
        uint row = warp_pixel(0, p), index = pixels ^ chunk ^ swizzle(row, PIXEL_RUN);
        load_four_matrices(operands->pixels + 2 * p, start + index * 16 + row * STEP_CHUNKS * 16);
    }
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += 4) {
        if (f + 2 == ITEM_FILTERS) load_two_matrices(operands->filters + f, filters + 4 * f * STEP_CHUNKS * 16);
        else load_four_matrices(operands->filters + f, filters + 4 * f * STEP_CHUNKS * 16);
    }
}

// `corrections` takes the products with tails, which would be lost in the much larger `sums`.
INLINE void multiply_fragments(Sum sums[ITEM_PIXELS][COLUMNS], Sum corrections[ITEM_PIXELS][COLUMNS],
                               Fragments* operands) {
    const uint ones[2] = {FOUR_ONES, FOUR_ONES};
#if IS_COMPENSATED
    Fragments tails;
    UNROLL for (int i = 0; i < 2 * ITEM_PIXELS; i++) tails.pixels[i] = split_word(operands->pixels + i, false);
    UNROLL for (int i = 0; i < ITEM_FILTERS; i++) tails.filters[i] = split_word(operands->filters + i, true);
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += 2)
        UNROLL for (int f = 0; f < ITEM_FILTERS; f += 2) {
#if BF16_TAILS
            multiply_tails(corrections[p] + f, corrections[p + 1] + f, tails.pixels + 2 * p, tails.filters + f);
#else
            multiply_block(corrections[p] + f, corrections[p + 1] + f, tails.pixels + 2 * p, operands->filters + f);
            multiply_block(corrections[p] + f, corrections[p + 1] + f, operands->pixels + 2 * p, tails.filters + f);
#endif
        }
#elif ARITHMETIC == SINGLE
    UNROLL for (int i = 0; i < 2 * ITEM_PIXELS; i++) operands->pixels[i] = to_tf32(operands->pixels[i]);
#endif
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += 2)
        UNROLL for (int f = 0; f < COLUMNS; f += 2) {
            multiply_block(sums[p] + f, sums[p + 1] + f, operands->pixels + 2 * p,
                           f < ITEM_FILTERS ? operands->filters + f : ones);
        }
}

// The next fragments are loaded while the present ones are multiplied.
INLINE void main_loop(Sum sums[ITEM_PIXELS][COLUMNS], Gather* gather, local Chunk* stages, Warp warp, int steps) {
    Fragments fragments[2];
    Sum corrections[ITEM_PIXELS][COLUMNS] = {{0}};
    local Chunk* stage = stages;
    load_fragments(fragments, stage, warp, 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        // Matrix units truncate their sums, which would cost a deep f32 layer its accuracy. So each step starts at 0.
        Sum step_sums[ITEM_PIXELS][COLUMNS] = {{0}};
        UNROLL for (int chunk = 2; chunk <= WARP_CHUNKS; chunk += 2) {
            // The step's last fragments are in registers, so its stage can be refilled.
            if (chunk == WARP_CHUNKS) {
                finish_batches(STAGES - 2);
                barrier(CLK_LOCAL_MEM_FENCE);
                local Chunk* free_stage = stage;
                stage = stage == stages + (STAGES - 1) * STAGE_CHUNKS ? stages : stage + STAGE_CHUNKS;
                load_fragments(fragments + 1, stage, warp, 0);
                if (step + STAGES < steps) fetch_step(gather, free_stage);
                close_batch();
            } else {
                load_fragments(fragments + 1, stage, warp, chunk);
            }
            multiply_fragments(IS_COMPENSATED ? step_sums : sums, corrections, fragments);
            fragments[0] = fragments[1];
        }
        if (IS_COMPENSATED) EACH_SUM sums[p][f] += step_sums[p][f];
    }
#if IS_COMPENSATED
    // The tail of an infinity is NaN, which must not replace the infinity.
    EACH_SUM sums[p][f] = SPLIT_SCALE * (sums[p][f] + (isinf(sums[p][f]) ? 0 : corrections[p][f]));
#endif
}
#else
INLINE void main_loop(Sum sums[ITEM_PIXELS][COLUMNS], Gather* gather, local Chunk* stages, Warp warp, int steps) {
    uint lane = (uint)get_local_id(0) % 32;
    for (int step = 0; step < steps; step++) {
        local Chunk* stage = stages + step % STAGES * STAGE_CHUNKS;
        for (uint chunk = warp.chunk; chunk < warp.chunk + WARP_CHUNKS; chunk++) {
            Words pixels[ITEM_PIXELS];
            EACH_PIXEL pixels[p].all = stage[chunk_index(warp.pixel + warp_pixel(lane / 4, p), chunk, PIXEL_RUN)];
            UNROLL for (int f = 0; f < ITEM_FILTERS + SUMS_INPUT; f++) {
                Words filter = {(Chunk)FOUR_ONES};
                uint index = TILE_PIXELS * STEP_CHUNKS + chunk_index(warp.filter + filter_row(lane % 4, f), chunk, 1);
                if (f < ITEM_FILTERS) filter.all = stage[index];
                EACH_PIXEL UNROLL for (int i = 0; i < 4; i++) {
                    sums[p][f] = add_products(sums[p][f], pixels[p].word[i], filter.word[i]);
                }
            }
        }
        finish_batches(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (step + STAGES < steps) fetch_step(gather, stage);
        close_batch();
    }
}
#endif

// The first warp of each block adds the partial sums of the others, in a fixed order.
INLINE void reduce_split(Sum sums[ITEM_PIXELS][COLUMNS], local Sum* partial_sums) {
    uint item = get_local_id(0), writers = GROUP_SIZE - 32 * WARPS;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= 32 * WARPS) EACH_SUM partial_sums[(p * COLUMNS + f) * writers + item - 32 * WARPS] = sums[p][f];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint other = item; item < 32 * WARPS && other < writers; other += 32 * WARPS) {
        EACH_SUM sums[p][f] += partial_sums[(p * COLUMNS + f) * writers + other];
    }
}

// The stores would otherwise wait for these, with no work left to hide that. The cache is filled by 32 bytes.
INLINE void prefetch_epilogue(const Epilogue* epilogue, global const Sum* offsets, Geometry g, Tile tile) {
    uint item = get_local_id(0), first = tile.group * g.group_filters + tile.first_filter;
    uint count = min((uint)TILE_FILTERS, g.group_filters - tile.first_filter);
    if (8 * item < count) prefetch_to("L1", offsets + first + 8 * item);
    if (!CHANNELS_LAST || !epilogue->residual) return;
    const uint per_sector = 32 / OUTPUT_BYTES, sectors = (TILE_FILTERS + per_sector - 1) / per_sector;
    for (uint i = item; i < TILE_PIXELS * sectors; i += GROUP_SIZE) {
        size_t pixel = min(tile.first_pixel + i / sectors, g.batch * g.out_height * g.out_width - 1u);
        prefetch_to("L1", epilogue->residual + pixel * g.filters + first + min(i % sectors * per_sector, count - 1));
    }
}

// Computes and stores a tile, once the copies of its first STAGES steps have been started, each in a batch.
INLINE void finish_tile(Epilogue epilogue, Geometry g, Tile tile, Gather* gather, local Chunk* stages) {
    global const Sum* offsets = IS_FLOAT ? (global const Sum*)epilogue.bias : (global const Sum*)tile.corrections;
    if (ASYNC_COPY) prefetch_epilogue(&epilogue, offsets, g, tile);
    finish_batches(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint item = get_local_id(0), block = item / 32 % WARPS;
    Warp warp = {block % PIXEL_WARPS * WARP_PIXELS, block / PIXEL_WARPS * WARP_FILTERS,
                 item / 32 / WARPS * WARP_CHUNKS};
    Sum sums[ITEM_PIXELS][COLUMNS] = {{0}};
    main_loop(sums, gather, stages, warp, tile.steps);
    if (SPLIT > 1) reduce_split(sums, (local Sum*)stages);

    if (item >= 32 * WARPS) return;
    uint first_pixel = tile.first_pixel + warp.pixel, first_filter = tile.first_filter + warp.filter;
    store_block(epilogue, g, sums, offsets, first_pixel, first_filter, tile.group, UNKNOWN);
}
