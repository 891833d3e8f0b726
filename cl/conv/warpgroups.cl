// The implicit matrix product of implicit_gemm.h, for Hopper's asynchronous matrix instruction. A work-group stays on
// its compute unit, and takes one tile after another. Its warps have three jobs, and meet only at the rings of ring.h:
//   one work-item          copies the filters, a step of 8 chunks at a time
//   three warps            fill the patches of input
//   a warp for 16 pixels   multiplies them by all the tile's filters, and stores the outputs
// So the next tile's operands arrive while this one is stored. The portable twin has only the last kind of warp, which
// does the other jobs too whenever it would wait.
//
// The program is words.h, chunks.h, products.h, store.h, work.h, ring.h, patch.h, fetch_patch.h, wgmma.h,
// prefetch_terms.h and this file. `weights` is from pack_chunks.cl.
//
// Defines:
//   TILE_PIXELS, TILE_FILTERS  the outputs of a tile
//   STAGES                     the steps of filters that local memory holds
//   KEEPS_FILTERS              1 if those are all the steps, and all of a work-group's tiles have the same filters
//   GROUP_SIZE                 the work-items in a work-group

#define MULTIPLIERS (2 * TILE_PIXELS)

#define EACH_PATCH _Pragma("unroll 1") for (uint count = 0; count < work.slices * (TAPS / PATCH_TAPS); count++)
#define SLICE (count / (TAPS / PATCH_TAPS))
#define PATCH(ring) {PATCH_START((ring).slot), count % (TAPS / PATCH_TAPS)}
#define STAGE(ring) (memory + (ring).slot * FILTER_CHUNKS)

#if INSTRUCTION == WGMMA
#define ALIGNMENT __attribute__((aligned(1024)))
#define UNROLL_STEPS UNROLL
#define await_patch() await_full(patches)
#define await_filters() if (needs_filters) await_full(filters)

// All work-items start with an equal share of the compute unit's registers. Those that copy give some up.
#define REGISTERS ((1 << 16) / GROUP_SIZE / 8 * 8)
#define COPIER_REGISTERS (TILE_PIXELS == 256 ? 64 : TILE_PIXELS == 192 ? 80 : 88)
#define MULTIPLIER_REGISTERS (REGISTERS + (REGISTERS - COPIER_REGISTERS) * 128 / MULTIPLIERS / 8 * 8)
#if TILE_PIXELS == 128 && TILE_FILTERS == 256 || TILE_PIXELS > 128 && COPIES_ASYNCHRONOUSLY
#define set_registers(change, count) asm volatile("//@setmaxnreg." change ".sync.aligned.u32 %0;" ::"n"(count))
#else
#define set_registers(change, count)
#endif

INLINE void copy_filters(Work work, Ring ring, local Chunk* memory, global const Chunk* weights) {
    EACH_TILE {
        global const Chunk* panel = weights + (size_t)tile_at(&work, index).panel * work.steps * FILTER_CHUNKS;
#pragma unroll 1
        for (uint step = 0; step < work.steps; step++, advance(&ring)) {
            await_empty(ring);
            fill_in_bulk(ring, STAGE(ring), panel + step * FILTER_CHUNKS, FILTER_CHUNKS);
        }
        if (KEEPS_FILTERS) return;
    }
}

INLINE void copy_patches(Work work, Ring ring, local Chunk* memory, global const INPUT* input, Geometry g,
                         Formula formula, uint item) {
    EACH_TILE {
        Tile tile = tile_at(&work, index);
        Source source;
        open_source(&source, input, g, formula, &work.by, item, tile.first_pixel, tile.group);
        EACH_PATCH {
            Patch patch = PATCH(ring);
            await_empty(ring);
            fetch_patch(&source, memory, g, patch, SLICE);
            publish(ring, COPIES_ASYNCHRONOUSLY);
            advance(&ring);
        }
    }
    finish_copies();
}
#else
#define ALIGNMENT
#define UNROLL_STEPS _Pragma("unroll 1")

#define BETWEEN_BARRIERS(statement) \
    barrier(CLK_LOCAL_MEM_FENCE);   \
    statement;                      \
    barrier(CLK_LOCAL_MEM_FENCE)
#define await_patch() \
    BETWEEN_BARRIERS(if (item < COPIERS) copy_patch(&work, memory, input, g, formula, tile, patch, SLICE))
#define await_filters()                 \
    BETWEEN_BARRIERS(if (needs_filters) \
                         copy_step(STAGE(filters), weights, tile.panel * work.steps + count * PATCH_STEPS + step))

INLINE void copy_patch(const Work* work, local Chunk* memory, global const INPUT* input, Geometry g, Formula formula,
                       Tile tile, Patch patch, uint slice) {
    Source source;
    open_source(&source, input, g, formula, &work->by, get_local_id(0), tile.first_pixel, tile.group);
    fetch_patch(&source, memory, g, patch, slice);
    finish_copies();
}

INLINE void copy_step(local Chunk* stage, global const Chunk* weights, size_t step) {
    for (uint i = get_local_id(0); i < FILTER_CHUNKS; i += GROUP_SIZE) stage[i] = weights[step * FILTER_CHUNKS + i];
}
#endif

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_warpgroups(
    LAYER_PARAMETERS(Chunk), DIVISOR_PARAMETERS(panels), DIVISOR_PARAMETERS(group_panels), DIVISOR_PARAMETERS(plane),
    DIVISOR_PARAMETERS(out_plane), DIVISOR_PARAMETERS(out_width), int tiles, int slices) {
    local Chunk memory[MEMORY_CHUNKS] ALIGNMENT;
    uint item = get_local_id(0);
    Work work = {{DIVISOR(panels), DIVISOR(group_panels), DIVISOR(plane), DIVISOR(out_plane), DIVISOR(out_width)},
                 tiles, slices, slices * (TAPS / PATCH_TAPS * PATCH_STEPS)};
    Ring filters = ring_at(memory + BARRIERS_START, STAGES);
    Ring patches = ring_at(memory + BARRIERS_START + STAGES, PATCHES);
    if (item < 8) memory[PADDING_START + item] = padding_word(formula);
#if INSTRUCTION == WGMMA
    open_ring(filters, 1, MULTIPLIERS / 32);
    open_ring(patches, COPIERS, MULTIPLIERS / 32);
    barrier(CLK_LOCAL_MEM_FENCE);
    // After a shuffle the compiler knows that a whole warp takes the same branch.
    uint warp;
    asm("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(warp) : "r"(item / 32));
    if (warp >= MULTIPLIERS / 32) {
        set_registers("dec", COPIER_REGISTERS);
        if (warp < (MULTIPLIERS + COPIERS) / 32) {
            copy_patches(work, patches, memory, input, g, formula, item - MULTIPLIERS);
        } else if (item % 32 == 0) {
            copy_filters(work, filters, memory, weights);
        }
        return;
    }
    set_registers("inc", MULTIPLIER_REGISTERS);
#endif

    DECLARE_EPILOGUE;
    global const Sum* offsets = (global const Sum*)(weights + (size_t)panels * work.steps * FILTER_CHUNKS);
    if (IS_FLOAT) offsets = (global const Sum*)bias;
    const Tile first_tile = tile_at(&work, get_group_id(0));
    prefetch_terms(&epilogue, offsets, g, first_tile);
    int all_fit = all_biases_fit(&epilogue, g);
#if KEEPS_TERMS
    Terms terms;
    load_terms(&terms, &epilogue, offsets, g, first_tile);
#endif
    EACH_TILE {
        Tile tile = tile_at(&work, index);
        if (KEEPS_FILTERS) tile.first_filter = first_tile.first_filter, tile.group = first_tile.group;
        bool needs_filters = !KEEPS_FILTERS || index == get_group_id(0);
        prefetch_residual(&epilogue, g, tile);
        Window windows[OWN_PIXELS];
        UNROLL for (int i = 0; i < OWN_PIXELS; i++) {
            uint row = item / 32 * WARP_PIXELS + own_pixel(item % 32, i);
            windows[i] = window_of(g, &work.by, tile.first_pixel + row);
            if (SHARES_PATCH && !IS_POINTWISE) windows[i].corner -= first_in_patch(g, &work.by, tile.first_pixel);
            else windows[i].corner = row;
        }
        if (KEEPS_FILTERS) filters.slot = 0;

        // Each half of a step is one group of products. While it runs, the next half's pixels are loaded.
        Sums sums = {{{0}}};
        Fragments first, second;
        uint last_slot = 0;
        hold_sums(sums);
        EACH_PATCH {
            Patch patch = PATCH(patches);
            await_patch();
            UNROLL_STEPS for (uint step = 0; step < PATCH_STEPS; step++) {
                finish_products(1);
                load_fragments(&first, memory, g, patch, windows, step * STEP_CHUNKS);
                await_filters();
                start_products(sums, &first, memory, filters.slot, step * STEP_CHUNKS);
                finish_products(1);
                if (!KEEPS_FILTERS && (step > 0 || count > 0)) release(filters, last_slot);
                load_fragments(&second, memory, g, patch, windows, step * STEP_CHUNKS + HALF_STEP);
                start_products(sums, &second, memory, filters.slot, step * STEP_CHUNKS + HALF_STEP);
                last_slot = filters.slot;
                if (KEEPS_FILTERS) filters.slot++;
                else advance(&filters);
            }
            release(patches, patches.slot);
            advance(&patches);
        }
        finish_products(0);
        hold_sums(sums);
        if (!KEEPS_FILTERS) release(filters, last_slot);

        uint first_pixel = tile.first_pixel + item / 32 * WARP_PIXELS;
#if KEEPS_TERMS
        if (all_fit == 1) {
            store_with_terms(&epilogue, g, sums[0], &terms, first_pixel, tile);
            continue;
        }
#endif
        UNROLL for (int slab = 0; slab < SLABS; slab++) {
            uint first_filter = tile.first_filter + slab * WARP_FILTERS;
            store_block(epilogue, g, sums[slab], offsets, first_pixel, first_filter, tile.group, all_fit);
        }
    }
}
