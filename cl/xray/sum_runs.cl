// A work-group sums one segment of images over one tile of runs, without form factors. Each work-item has WIDTH runs,
// so TILE is GROUP_SIZE * WIDTH. layout.h draws a tile, and terms.h has the defines.
//
// RECURRENCE carries each term from the centre to both ends: six multiply-adds a term, for any atom and any cell.
// PRODUCT is for isotropic atoms and an axis l perpendicular to h and k. The term is then u(h, k) b(l), with b from
// `table`, and b(-l) is the conjugate of b(l): four real products give two terms, at two multiply-adds each.

// Images copied to local memory at a time. A CPU reads in place, so its limit is only nominal.
#define STAGED_IMAGES (GROUP_SIZE > 1 ? 32 : 1 << 20)
// A CPU keeps its sums in memory, so it adds several images per store: BLOCK in PRODUCT, INTERLEAVED in RECURRENCE.
#define BLOCK (GROUP_SIZE > 1 ? 1 : 16)
#define INTERLEAVED (GROUP_SIZE > 1 ? 1 : 2)

#if METHOD == PRODUCT
// sum[j] holds u.re b.re, u.im b.re, u.re b.im and u.im b.im.
INLINE void add_products(lanes sum[MAX_STEPS][4], int steps, const lanes* centre, STAGED const real* images,
                         STAGED const real* table, uint count) {
    for (uint first = 0; first < count; first += BLOCK, images += BLOCK * IMAGE_REALS, table += BLOCK * 2 * MAX_STEPS) {
        int block = BLOCK == 1 ? 1 : min((uint)BLOCK, count - first);
        lanes re[BLOCK], im[BLOCK];
        for (int i = 0; i < block; i++) {
            LOAD_IMAGE(image, images + i * IMAGE_REALS);
            centre_term(image, centre, image[OCCUPANCY], &re[i], &im[i]);
        }
        FOR_STEPS(j, steps, 1) {
            lanes a = sum[j][0], b = sum[j][1], c = sum[j][2], d = sum[j][3];
            for (int i = 0; i < block; i++) {
                real2 axial = pair_at(table, 2 * (i * MAX_STEPS + j));
                a += re[i] * axial.x, b += im[i] * axial.x, c += re[i] * axial.y, d += im[i] * axial.y;
            }
            sum[j][0] = a, sum[j][1] = b, sum[j][2] = c, sum[j][3] = d;
        }
    }
}
#else
INLINE void add_side(lanes sum[MAX_STEPS][4], int side, int steps, const Term* starts,
                     STAGED const real* const* records) {
    Term term[INTERLEAVED];
    real twice_cos[INTERLEAVED], ratio_change[INTERLEAVED];
#pragma unroll
    for (int i = 0; i < INTERLEAVED; i++) {
        term[i] = starts[i], twice_cos[i] = 2 * records[i][STEP_COS], ratio_change[i] = records[i][RATIO_CHANGE];
    }
    FOR_STEPS(first, steps, STEP_MULTIPLE) {
#pragma unroll
        for (int j = first; j < first + STEP_MULTIPLE; j++) {
            lanes re = sum[j][2 * side], im = sum[j][2 * side + 1];
#pragma unroll
            for (int i = 0; i < INTERLEAVED; i++) {
                re += term[i].amplitude * term[i].cosine, im += term[i].amplitude * term[i].sine;
                advance(&term[i], twice_cos[i], ratio_change[i]);
            }
            sum[j][2 * side] = re, sum[j][2 * side + 1] = im;
        }
    }
}

// sum[j] holds re and im on the upper side, then on the lower. An image is steep if it decays so fast along l that
// the recurrence could underflow. Such images are left to add_steep, and set `has_steep`.
INLINE void add_recurrences(lanes sum[MAX_STEPS][4], int steps, const lanes* centre, STAGED const real* images,
                            uint count, real stride, bool* has_steep) {
    for (uint first = 0; first < count; first += INTERLEAVED) {
        Term up[INTERLEAVED], down[INTERLEAVED];
        STAGED const real* records[INTERLEAVED];
#pragma unroll
        for (int i = 0; i < INTERLEAVED; i++) {
            bool is_there = i == 0 || first + i < count;
            records[i] = images + (is_there ? first + i : first) * IMAGE_REALS;
            LOAD_IMAGE(image, records[i]);
            bool is_steep = records[i][FIRST_RATIO] == 0;
            *has_steep |= is_steep;
            start_recurrence(image, centre, stride, is_there && !is_steep ? records[i][OCCUPANCY] : 0, &up[i],
                             &down[i]);
        }
        add_side(sum, 0, steps, up, records);
        add_side(sum, 1, steps, down, records);
    }
}

// Adds the images that are too steep for the recurrence to the stored sums, with an exponential for each term.
INLINE void add_steep(global real* sums, uint slots, Tile tile, const lanes* centre, global const real* images,
                      uint count, Lattice lattice) {
    for (uint i = 0; i < count; i++, images += IMAGE_REALS) {
        if (images[FIRST_RATIO] != 0) continue;
        BROADCAST(image, images[field], IMAGE_REALS);
        for (uint point = 0; point < 2 * tile.steps; point++) {
            lanes re, im;
            term_at(image, centre, offset_of(tile, point / 2, point % 2, lattice.stride), lattice, image[OCCUPANCY],
                    &re, &im);
            global real* sum = sums + point * TILE;
            store_lanes(load_lanes(sum) + re, sum);
            store_lanes(load_lanes(sum + slots) + im, sum + slots);
        }
    }
}
#endif

// It takes one work-group for each tile and each of the `segment_count` segments from `first_segment` on.
// `sums` is [segment - first_segment][re, im][`slots` slots], and `table` is
// [l range][the slab's `image_count` images][step][re, im].
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void sum_runs(
    global real* restrict sums, uint slots, global const real* restrict centres, global const Tile* restrict tiles,
    global const real* restrict images, global const real* restrict table, uint image_count,
    global const Segment* restrict segments, uint first_segment, uint segment_count, Lattice lattice) {
    LOCAL_BUFFER(image_buffer, STAGED_IMAGES * IMAGE_REALS);
#if METHOD == PRODUCT
    LOCAL_BUFFER(table_buffer, STAGED_IMAGES * 2 * MAX_STEPS);
#endif
    // Tiles come longest first, so a GPU ends on short work. A CPU keeps a segment in its cache for all tiles.
    uint group = get_group_id(0), tile_count = get_num_groups(0) / segment_count;
    uint segment_number = GROUP_SIZE > 1 ? group % segment_count : group / tile_count;
    uint tile_number = GROUP_SIZE > 1 ? group / segment_count : group % tile_count, lane = get_local_id(0) * WIDTH;
    Segment segment = segments[first_segment + segment_number];
    Tile tile = tiles[tile_number];
    LOAD_CENTRES(centre, centres, tile_number * TILE + lane);
    images += (size_t)segment.first * IMAGE_REALS;

    lanes sum[MAX_STEPS][4];
    FOR_STEPS(j, MAX_STEPS, 1) sum[j][0] = sum[j][1] = sum[j][2] = sum[j][3] = 0;
    bool has_steep = false;
    for (uint first = 0; first < segment.count; first += STAGED_IMAGES) {
        uint count = min((uint)(STAGED_IMAGES), segment.count - first);
        SYNCHRONIZE;
        STAGED const real* staged = STAGE(image_buffer, images + first * IMAGE_REALS, count * IMAGE_REALS);
#if METHOD == PRODUCT
        size_t row = (size_t)tile.l_range * image_count + segment.first + first;
        STAGED const real* factors = STAGE(table_buffer, table + row * 2 * MAX_STEPS, count * 2 * MAX_STEPS);
        SYNCHRONIZE;
        WITH_STEPS(tile.steps, add_products(sum, steps, centre, staged, factors, count));
#else
        SYNCHRONIZE;
        WITH_STEPS(tile.steps, add_recurrences(sum, steps, centre, staged, count, lattice.stride, &has_steep));
#endif
    }

    sums += (size_t)segment_number * 2 * slots + tile.first_slot + lane;
    FOR_STEPS(j, tile.steps, 1) {
        lanes a = sum[j][0], b = sum[j][1], c = sum[j][2], d = sum[j][3];
        global real *up = sums + 2 * j * TILE, *down = up + TILE;
        store_lanes(METHOD == PRODUCT ? a - d : a, up);
        store_lanes(METHOD == PRODUCT ? b + c : b, up + slots);
        store_lanes(METHOD == PRODUCT ? a + d : c, down);
        store_lanes(METHOD == PRODUCT ? b - c : d, down + slots);
    }
#if METHOD == RECURRENCE
    if (has_steep) add_steep(sums, slots, tile, centre, images, segment.count, lattice);
#endif
}
