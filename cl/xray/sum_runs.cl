// A work-group sums one segment of images over one tile of runs, without form factors.
//
// RECURRENCE walks each term along both arms: six multiply-adds a term, for any atom and any cell.
// PRODUCT is for isotropic atoms and an axis l perpendicular to h and k. The term is then u(h, k) b(l), with b from
// `table`, and b(-l) is its conjugate: the four real products of u and b give two terms, at two multiply-adds each.
//
// `sums` is laid out as [segment][re, im][slot]. TILE is GROUP_SIZE * WIDTH.

// Images copied to local memory at a time.
#define STAGE (GROUP_SIZE > 1 ? 32 : 1 << 20)
// A CPU has its sums in memory, and stores limit it. So it adds this many images at once: to a product, and on a walk.
#define BLOCK (GROUP_SIZE > 1 ? 1 : 16)
#define ABREAST (GROUP_SIZE > 1 ? 1 : 2)

#if METHOD == PRODUCT
// sum[j] holds u.re b.re, u.im b.re, u.re b.im and u.im b.im.
INLINE void add_products(lanes sum[ARM][4], int steps, const lanes* centre, SHARED const real* images,
                         SHARED const real* table, uint count) {
    for (uint first = 0; first < count; first += BLOCK, images += BLOCK * IMAGE_REALS, table += BLOCK * 2 * ARM) {
        int block = BLOCK == 1 ? 1 : min((uint)BLOCK, count - first);
        lanes re[BLOCK], im[BLOCK];
        for (int i = 0; i < block; i++) {
            LOAD_IMAGE(image, images + i * IMAGE_REALS);
            centre_term(image, centre, image[WEIGHT], &re[i], &im[i]);
        }
        FOR_STEPS(j, steps, 1) {
            lanes a = sum[j][0], b = sum[j][1], c = sum[j][2], d = sum[j][3];
            for (int i = 0; i < block; i++) {
                real2 axial = pair_at(table, 2 * (i * ARM + j));
                a += re[i] * axial.x, b += im[i] * axial.x, c += re[i] * axial.y, d += im[i] * axial.y;
            }
            sum[j][0] = a, sum[j][1] = b, sum[j][2] = c, sum[j][3] = d;
        }
    }
}
#else
INLINE void walk_arm(lanes sum[ARM][4], int side, int steps, const Walker* starts, SHARED const real* const* records) {
    Walker walker[ABREAST];
    real twice_cos[ABREAST], shrink[ABREAST];
#pragma unroll
    for (int i = 0; i < ABREAST; i++) {
        walker[i] = starts[i], twice_cos[i] = 2 * records[i][STEP_COS], shrink[i] = records[i][SHRINK];
    }
    FOR_STEPS(first, steps, GRAIN) {
#pragma unroll
        for (int j = first; j < first + GRAIN; j++) {
            lanes re = sum[j][2 * side], im = sum[j][2 * side + 1];
#pragma unroll
            for (int i = 0; i < ABREAST; i++) {
                re += walker[i].amplitude * walker[i].cosine, im += walker[i].amplitude * walker[i].sine;
                advance(&walker[i], twice_cos[i], shrink[i]);
            }
            sum[j][2 * side] = re, sum[j][2 * side + 1] = im;
        }
    }
}

// sum[j] holds the real and imaginary parts on the upper arm, then on the lower. Steep images are only noted.
INLINE void add_walks(lanes sum[ARM][4], int steps, const lanes* centre, SHARED const real* images, uint count,
                      real stride, bool* has_steep) {
    for (uint first = 0; first < count; first += ABREAST) {
        Walker up[ABREAST], down[ABREAST];
        SHARED const real* records[ABREAST];
#pragma unroll
        for (int i = 0; i < ABREAST; i++) {
            bool is_there = i == 0 || first + i < count;
            records[i] = images + (is_there ? first + i : first) * IMAGE_REALS;
            LOAD_IMAGE(image, records[i]);
            bool is_steep = records[i][FIRST_RATIO] == 0;
            *has_steep |= is_steep;
            start_walkers(image, centre, stride, is_there && !is_steep ? records[i][WEIGHT] : 0, &up[i], &down[i]);
        }
        walk_arm(sum, 0, steps, up, records);
        walk_arm(sum, 1, steps, down, records);
    }
}

// Adds the terms of the steep images, one by one, to sums that are already stored.
INLINE void add_steep(global real* sums, uint slots, Tile tile, const lanes* centre, global const real* images,
                      uint count, Lattice lattice) {
    for (uint i = 0; i < count; i++, images += IMAGE_REALS) {
        if (images[FIRST_RATIO] != 0) continue;
        BROADCAST(image, images[field], IMAGE_REALS);
        for (uint point = 0; point < 2 * tile.arm; point++) {
            lanes re, im;
            term_at(image, centre, offset_of(tile, point / 2, point % 2, lattice.stride), lattice, image[WEIGHT], &re,
                    &im);
            global real* sum = sums + point * TILE;
            store_lanes(load_lanes(sum) + re, sum);
            store_lanes(load_lanes(sum + slots) + im, sum + slots);
        }
    }
}
#endif

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void sum_runs(
    global real* restrict sums, uint slots, global const real* restrict centres, global const Tile* restrict tiles,
    global const real* restrict images, global const real* restrict table, uint image_count,
    global const Segment* restrict segments, uint first_segment, uint segment_count, Lattice lattice) {
    SHARED_ROOM(image_room, STAGE * IMAGE_REALS);
#if METHOD == PRODUCT
    SHARED_ROOM(table_room, STAGE * 2 * ARM);
#endif
    // Tiles come longest first, so a GPU ends on short work. A CPU keeps a segment in its cache for all tiles.
    uint group = get_group_id(0), tile_count = get_num_groups(0) / segment_count;
    uint number = GROUP_SIZE > 1 ? group % segment_count : group / tile_count;
    uint tile_number = GROUP_SIZE > 1 ? group / segment_count : group % tile_count, lane = get_local_id(0) * WIDTH;
    Segment segment = segments[first_segment + number];
    Tile tile = tiles[tile_number];
    LOAD_CENTRES(centre, centres, tile_number * TILE + lane);
    images += (size_t)segment.first * IMAGE_REALS;

    lanes sum[ARM][4];
    FOR_STEPS(j, ARM, 1) sum[j][0] = sum[j][1] = sum[j][2] = sum[j][3] = 0;
    bool has_steep = false;
    for (uint first = 0; first < segment.count; first += STAGE) {
        uint count = min((uint)(STAGE), segment.count - first);
        SYNCHRONIZE;
        SHARED const real* staged = SHARE(image_room, images + first * IMAGE_REALS, count * IMAGE_REALS);
#if METHOD == PRODUCT
        size_t row = (size_t)tile.band * image_count + segment.first + first;
        SHARED const real* factors = SHARE(table_room, table + row * 2 * ARM, count * 2 * ARM);
        SYNCHRONIZE;
        WITH_STEPS(tile.arm, add_products(sum, steps, centre, staged, factors, count));
#else
        SYNCHRONIZE;
        WITH_STEPS(tile.arm, add_walks(sum, steps, centre, staged, count, lattice.stride, &has_steep));
#endif
    }

    sums += (size_t)number * 2 * slots + tile.first_slot + lane;
    FOR_STEPS(j, tile.arm, 1) {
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
