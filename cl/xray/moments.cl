// The gradients' inner loop: the sum turned round, with images in the lanes and a loop over the runs.
//
// With W = (f0 + f') V' + f'' V'' (see scatter_pulls), each run gives five sums of an image's term times a weight. The
// factors h and k are the same along a run and come in afterwards. Twenty multiply-adds a term, or ten in a product.
// Defines: SPREADS (each work-group makes the weights itself, and `weights` is null).

INLINE void add_term(lanes sum[SETS][2], SHARED const real* weights, lanes re, lanes im) {
#pragma unroll
    for (int set = 0; set < SETS; set++) {
        real2 weight = pair_at(weights, 2 * set);
        sum[set][0] += weight.x * re, sum[set][0] -= weight.y * im;
        sum[set][1] += weight.x * im, sum[set][1] += weight.y * re;
    }
}

#if METHOD == PRODUCT
INLINE void add_products(lanes sum[SETS][2], int first_set, int end_set, int steps, SHARED const real* weights,
                         lanes axial[2 * ARM]) {
    FOR_STEPS(j, steps, 1) {
        UNROLL for (int side = 0; side < 2; side++) {
            UNROLL for (int set = 0; set < SETS; set++) {
                if (set < first_set || set >= end_set) continue;
                real2 weight = pair_at(weights + (size_t)j * 2 * TILE * SLOT_REALS, side * TILE * SLOT_REALS + 2 * set);
                sum[set][0] += weight.x * axial[2 * j + side], sum[set][1] += weight.y * axial[2 * j + side];
            }
        }
    }
}

INLINE void sum_run(lanes sum[SETS][2], int steps, const lanes* image, const lanes* centre, SHARED const real* weights,
                    lanes axial[2 * ARM]) {
    // A CPU has no registers for all the sets at once.
    add_products(sum, 0, GROUP_SIZE > 1 ? SETS : PRIME_SET, steps, weights, axial);
    if (GROUP_SIZE == 1) add_products(sum, PRIME_SET, SETS, steps, weights, axial);
    lanes re, im;
    centre_term(image, centre, 1, &re, &im);
#pragma unroll
    for (int set = 0; set < SETS; set++) {
        lanes a = sum[set][0], b = sum[set][1];
        sum[set][0] = a * re - b * im, sum[set][1] = a * im + b * re;
    }
}
#else
INLINE void sum_arm(lanes sum[SETS][2], uint steps, const lanes* image, Walker* walker, SHARED const real* weights) {
    lanes twice_cos = 2 * image[STEP_COS];
    for (uint first = 0; first < steps; first += GRAIN) {
#pragma unroll
        for (int j = 0; j < GRAIN; j++, weights += 2 * TILE * SLOT_REALS) {
            add_term(sum, weights, walker->amplitude * walker->cosine, walker->amplitude * walker->sine);
            advance(walker, twice_cos, image[SHRINK]);
        }
    }
}

INLINE void sum_run(lanes sum[SETS][2], Tile tile, const lanes* image, const lanes* centre, SHARED const real* weights,
                    Lattice lattice, bool is_steep) {
    if (METHOD == PLAIN || is_steep) {
        for (uint point = 0; point < (METHOD == PLAIN ? 1 : 2 * tile.arm); point++) {
            lanes re, im;
            term_at(image, centre, offset_of(tile, point / 2, point % 2, lattice.stride), lattice, 1, &re, &im);
            add_term(sum, weights + point * TILE * SLOT_REALS, re, im);
        }
    } else {
        Walker up, down;
        start_walkers(image, centre, lattice.stride, 1, &up, &down);
        sum_arm(sum, tile.arm, image, &up, weights);
        sum_arm(sum, tile.arm, image, &down, weights + TILE * SLOT_REALS);
    }
}
#endif

// If all atoms are isotropic, BY_LL stands for all six second moments.
INLINE void add_moments(lanes* moment, lanes sum[SETS][2], lanes h, lanes k) {
    lanes re = sum[PLAIN_SET][0], im = sum[PLAIN_SET][1];
    moment[BY_WEIGHT] += re;
    moment[BY_F_PRIME] += sum[PRIME_SET][0], moment[BY_F_DOUBLE_PRIME] += sum[DOUBLE_PRIME_SET][0];
    moment[BY_X] += h * im, moment[BY_Y] += k * im, moment[BY_Z] += sum[L_SET][1];
    moment[BY_LL] += sum[SQUARE_SET][0];
#if ANISOTROPIC
    moment[BY_HH] += h * (h * re), moment[BY_HK] += k * (h * re), moment[BY_KK] += k * (k * re);
    moment[BY_HL] += h * sum[L_SET][0], moment[BY_KL] += k * sum[L_SET][0];
#endif
}

// A work-group takes GROUP_SIZE * WIDTH images and every `shares`-th tile. `moments` is laid out as
// [share][moment][image], with the images padded to whole work-groups; the tiles after the first launch's add to it.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void sum_moments(
    global real* restrict moments, uint shares, global const real* restrict images, uint image_count,
    global const real* restrict weights, global const real* restrict centres, global const Tile* restrict tiles,
    uint first_tile, uint tile_count, Lattice lattice, PULL_PARAMETERS) {
    SHARED_ROOM(weight_room, SIDES * ARM * TILE * SLOT_REALS);
    SHARED_ROOM(centre_room, CENTRE_REALS * TILE);
    uint blocks = get_num_groups(0) / shares, share = get_group_id(0) / blocks, padded = blocks * GROUP_SIZE * WIDTH;
    uint first_image = (get_group_id(0) % blocks * GROUP_SIZE + get_local_id(0)) * WIDTH;

    lanes image[IMAGE_REALS];
    bool is_steep = false;
#pragma unroll
    for (int field = 0; field < IMAGE_REALS; field++) {
        Lanes values;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            values.lane[i] = images[(size_t)min(first_image + i, image_count - 1) * IMAGE_REALS + field];
            if (field == FIRST_RATIO) is_steep |= values.lane[i] == 0;
        }
        image[field] = values.all;
    }

    BROADCAST(moment, 0, MOMENTS);
#if METHOD == PRODUCT
    lanes axial[2 * ARM];
    uint band = UINT_MAX;
#endif
    for (uint number = first_tile + share; number < first_tile + tile_count; number += shares) {
        Tile tile = tiles[number];
        SYNCHRONIZE;
        SHARED const real* places =
            SHARE(centre_room, centres + (size_t)number * CENTRE_REALS * TILE, CENTRE_REALS * TILE);
#if SPREADS
        SHARED const real* staged = (local const real*)weight_room;
        for (uint point = get_local_id(0); point < TILE * tile.arm; point += GROUP_SIZE) {
            SPREAD((local real2*)weight_room, number, tile, point)
        }
#else
        size_t first_weight = (size_t)(tile.first_slot - tiles[first_tile].first_slot) * SLOT_REALS;
        SHARED const real* staged = SHARE(weight_room, weights + first_weight, SIDES * tile.arm * TILE * SLOT_REALS);
#endif
        SYNCHRONIZE;
#if METHOD == PRODUCT
        if (tile.band != band) {
            band = tile.band;
            // A band's first tile is its longest.
            FOR_STEPS(j, GROUP_SIZE > 1 ? ARM : tile.arm, 1) {
                axial_factor(image[Z], image[Z_LOW], image[ISOTROPIC] * lattice.metric[2],
                             tile.start + j * lattice.stride, &axial[2 * j], &axial[2 * j + 1]);
            }
        }
#endif
        for (int run = 0; run < TILE; run++, staged += SLOT_REALS) {
            BROADCAST(centre, places[field * TILE + run], CENTRE_REALS);
            lanes sum[SETS][2];
#pragma unroll
            for (int set = 0; set < SETS; set++) sum[set][0] = sum[set][1] = 0;
#if METHOD == PRODUCT
            WITH_STEPS(tile.arm, sum_run(sum, steps, image, centre, staged, axial));
#else
            sum_run(sum, tile, image, centre, staged, lattice, is_steep);
#endif
            add_moments(moment, sum, centre[H], centre[K]);
        }
    }

    moments += (size_t)share * MOMENTS * padded + first_image;
#pragma unroll
    for (int i = 0; i < MOMENTS; i++, moments += padded) {
        store_lanes(first_tile == 0 ? moment[i] : load_lanes(moments) + moment[i], moments);
    }
}
