// Convolution as a matrix product of values in their stored type: pixels times filters, over taps and channels.
//
// Local memory holds STAGES steps, and the later ones are on their way while the first is multiplied. SPLIT teams share
// each step's depth, and add up at the end.
// Defines: STAGES.

#define EACH_PIXEL UNROLL for (int p = 0; p < ITEM_PIXELS; p++)
#define EACH_SUM EACH_PIXEL UNROLL for (int f = 0; f < COLUMNS; f++)

// Where a team's block begins in the tile, and its share of a step.
typedef struct {
    uint pixel, filter, chunk;
} Team;

#if INSTRUCTION == MMA
#define IS_COMPENSATED (ARITHMETIC == SINGLE && !ROUNDS)

// A team's rows over two chunks.
typedef struct {
    uint pixels[2 * ITEM_PIXELS], filters[ITEM_FILTERS];
} Slice;

INLINE void load_slice(Slice* slice, local const Chunk* stage, Team team, uint chunk) {
    uint lane = (uint)get_local_id(0) % 32, start = (uint)(size_t)stage;
    uint pixels = place_of(team.pixel + team_pixel(lane % 8, lane / 8 % 2), team.chunk + lane / 16, PIXEL_RUN);
    uint filters = place_of(team.filter + lane % 8 + lane / 16 * 8, team.chunk + lane / 8 % 2, 1);
    filters = start + (filters ^ chunk) * 16 + TILE_PIXELS * STEP_CHUNKS * 16;
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += 2) {
        uint row = team_pixel(0, p), place = pixels ^ chunk ^ shuffle_of(row, PIXEL_RUN);
        load_four(slice->pixels + 2 * p, start + place * 16 + row * STEP_CHUNKS * 16);
    }
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += 4) {
        if (f + 2 == ITEM_FILTERS) load_two(slice->filters + f, filters + 4 * f * STEP_CHUNKS * 16);
        else load_four(slice->filters + f, filters + 4 * f * STEP_CHUNKS * 16);
    }
}

INLINE void multiply_slice(Sum sums[ITEM_PIXELS][COLUMNS], Sum small[ITEM_PIXELS][COLUMNS], Slice* slice) {
    const uint ones[2] = {FOUR_ONES, FOUR_ONES};
#if IS_COMPENSATED
    Slice tails;
    UNROLL for (int i = 0; i < 2 * ITEM_PIXELS; i++) tails.pixels[i] = split_word(slice->pixels + i, false);
    UNROLL for (int i = 0; i < ITEM_FILTERS; i++) tails.filters[i] = split_word(slice->filters + i, true);
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += 2)
        UNROLL for (int f = 0; f < ITEM_FILTERS; f += 2) {
#if SHORT_TAILS
            multiply_tails(small[p] + f, small[p + 1] + f, tails.pixels + 2 * p, tails.filters + f);
#else
            multiply_block(small[p] + f, small[p + 1] + f, tails.pixels + 2 * p, slice->filters + f);
            multiply_block(small[p] + f, small[p + 1] + f, slice->pixels + 2 * p, tails.filters + f);
#endif
        }
#elif ARITHMETIC == SINGLE
    UNROLL for (int i = 0; i < 2 * ITEM_PIXELS; i++) slice->pixels[i] = to_tf32(slice->pixels[i]);
#endif
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += 2)
        UNROLL for (int f = 0; f < COLUMNS; f += 2) {
            multiply_block(sums[p] + f, sums[p + 1] + f, slice->pixels + 2 * p,
                           f < ITEM_FILTERS ? slice->filters + f : ones);
        }
}

INLINE void multiply_all(Sum sums[ITEM_PIXELS][COLUMNS], Gather* gather, local Chunk* stages, Team team, int steps) {
    Slice slices[2];
    Sum small[ITEM_PIXELS][COLUMNS] = {{0}};
    local Chunk* stage = stages;
    load_slice(slices, stage, team, 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        // The units cut their sums off in place of rounding them, which over a deep layer would cost f32 its digits.
        Sum recent[ITEM_PIXELS][COLUMNS] = {{0}};
        UNROLL for (int chunk = 2; chunk <= TEAM_CHUNKS; chunk += 2) {
            // The step's last slice is in registers, so its stage is free.
            if (chunk == TEAM_CHUNKS) {
                finish_batches(STAGES - 2);
                barrier(CLK_LOCAL_MEM_FENCE);
                local Chunk* spent = stage;
                stage = stage == stages + (STAGES - 1) * STAGE_CHUNKS ? stages : stage + STAGE_CHUNKS;
                load_slice(slices + 1, stage, team, 0);
                if (step + STAGES < steps) fetch_step(gather, spent);
                close_batch();
            } else {
                load_slice(slices + 1, stage, team, chunk);
            }
            multiply_slice(IS_COMPENSATED ? recent : sums, small, slices);
            slices[0] = slices[1];
        }
        if (IS_COMPENSATED) EACH_SUM sums[p][f] += recent[p][f];
    }
#if IS_COMPENSATED
    // An infinity's tail is a NaN, which must not replace it.
    EACH_SUM sums[p][f] = SPLIT_SCALE * (sums[p][f] + (isinf(sums[p][f]) ? 0 : small[p][f]));
#endif
}
#else
INLINE void multiply_all(Sum sums[ITEM_PIXELS][COLUMNS], Gather* gather, local Chunk* stages, Team team, int steps) {
    uint lane = (uint)get_local_id(0) % 32;
    for (int step = 0; step < steps; step++) {
        local Chunk* stage = stages + step % STAGES * STAGE_CHUNKS;
        for (uint chunk = team.chunk; chunk < team.chunk + TEAM_CHUNKS; chunk++) {
            Words pixels[ITEM_PIXELS];
            EACH_PIXEL pixels[p].all = stage[place_of(team.pixel + team_pixel(lane / 4, p), chunk, PIXEL_RUN)];
            UNROLL for (int f = 0; f < ITEM_FILTERS + SUMS_PIXELS; f++) {
                Words filter = {(Chunk)FOUR_ONES};
                uint place = TILE_PIXELS * STEP_CHUNKS + place_of(team.filter + filter_row(lane % 4, f), chunk, 1);
                if (f < ITEM_FILTERS) filter.all = stage[place];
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

// The first team of each block takes the others' sums.
INLINE void add_shares(Sum sums[ITEM_PIXELS][COLUMNS], local Sum* shares) {
    uint item = get_local_id(0), sharers = GROUP_SIZE - 32 * TEAMS;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= 32 * TEAMS) EACH_SUM shares[(p * COLUMNS + f) * sharers + item - 32 * TEAMS] = sums[p][f];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint other = item; item < 32 * TEAMS && other < sharers; other += 32 * TEAMS) {
        EACH_SUM sums[p][f] += shares[(p * COLUMNS + f) * sharers + other];
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_matrix(
    LAYER_PARAMETERS(Chunk), global const Chunk* restrict arranged, int chunks, int steps, int rows, int columns) {
    local Chunk stages[STAGES * STAGE_CHUNKS];

    // Work-groups that run together share pixels, which are the larger operand.
    uint panels_per_group = (g.group_filters + TILE_FILTERS - 1) / TILE_FILTERS;
    uint panels = panels_per_group * (g.filters / g.group_filters), item = get_local_id(0);
    uint panel = (uint)get_group_id(0) % panels, first_pixel = (uint)get_group_id(0) / panels * TILE_PIXELS;
    uint group = panel / panels_per_group;
    size_t panel_chunks = (size_t)steps * TILE_FILTERS * STEP_CHUNKS;

    Gather gather;
    gather.input = ARRANGED ? arranged : (global const Chunk*)input;
    gather.weights = weights + panel * panel_chunks + item;
    gather.depth = COPY_CHUNK, gather.chunks = divisor_of(chunks), gather.columns = divisor_of(columns);
    gather.rows = rows, gather.padding = padding_bits(formula) * FOUR_ONES;
    aim(&gather, g, chunks, first_pixel, group, (local uint2*)stages);
    UNROLL for (int step = 0; step < STAGES; step++) {
        if (step < steps) fetch_step(&gather, stages + step * STAGE_CHUNKS);
        close_batch();
    }
    finish_batches(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint block = item / 32 % TEAMS;
    Team team = {block % PIXEL_TEAMS * TEAM_PIXELS, block / PIXEL_TEAMS * TEAM_FILTERS,
                 item / 32 / TEAMS * TEAM_CHUNKS};
    Sum sums[ITEM_PIXELS][COLUMNS] = {{0}};
    multiply_all(sums, &gather, stages, team, steps);
    if (SPLIT > 1) add_shares(sums, (local Sum*)stages);

    OPEN_ENDING;
    global const Sum* starts =
        IS_FLOAT ? (global const Sum*)bias : (global const Sum*)(weights + panels * panel_chunks);
    uint first_filter = panel % panels_per_group * TILE_FILTERS + team.filter;
    if (item >= 32 * TEAMS) return;
    store_block(&ending, g, sums, starts, first_pixel + team.pixel, first_filter, group);
}
