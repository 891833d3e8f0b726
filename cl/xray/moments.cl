// The gradients' inner loop, and the transpose of the sum: each lane holds one image, and loops over the runs.
//
// Each run gives five complex sums of the image's term times a weight, one for each kind of weight in layout.h. The
// indices h and k are constant along a run, so they multiply those sums afterwards to give the image's moments. That is
// twenty multiply-adds a term, or ten with PRODUCT.
// Defines, beside those of terms.h:
//   LOCAL_WEIGHTS  1 if each work-group computes the weights itself, and `weights` is null

INLINE void add_term(lanes sum[KINDS][2], STAGED const real* weights, lanes re, lanes im) {
#pragma unroll
    for (int kind = 0; kind < KINDS; kind++) {
        real2 weight = pair_at(weights, 2 * kind);
        sum[kind][0] += weight.x * re, sum[kind][0] -= weight.y * im;
        sum[kind][1] += weight.x * im, sum[kind][1] += weight.y * re;
    }
}

#if METHOD == PRODUCT
// `axial` holds the real and imaginary parts of the axial factor at each step.
INLINE void add_products(lanes sum[KINDS][2], int first_kind, int end_kind, int steps, STAGED const real* weights,
                         lanes axial[2 * MAX_STEPS]) {
    FOR_STEPS(j, steps, 1) {
        UNROLL for (int side = 0; side < 2; side++) {
            UNROLL for (int kind = 0; kind < KINDS; kind++) {
                if (kind < first_kind || kind >= end_kind) continue;
                real2 weight =
                    pair_at(weights + (size_t)j * 2 * TILE * SLOT_REALS, side * TILE * SLOT_REALS + 2 * kind);
                sum[kind][0] += weight.x * axial[2 * j + side], sum[kind][1] += weight.y * axial[2 * j + side];
            }
        }
    }
}

INLINE void sum_run(lanes sum[KINDS][2], int steps, const lanes* image, const lanes* centre, STAGED const real* weights,
                    lanes axial[2 * MAX_STEPS]) {
    // A CPU has too few registers for all kinds at once.
    add_products(sum, 0, GROUP_SIZE > 1 ? KINDS : V_PRIME, steps, weights, axial);
    if (GROUP_SIZE == 1) add_products(sum, V_PRIME, KINDS, steps, weights, axial);
    lanes re, im;
    centre_term(image, centre, 1, &re, &im);
#pragma unroll
    for (int kind = 0; kind < KINDS; kind++) {
        lanes a = sum[kind][0], b = sum[kind][1];
        sum[kind][0] = a * re - b * im, sum[kind][1] = a * im + b * re;
    }
}
#else
INLINE void sum_side(lanes sum[KINDS][2], uint steps, const lanes* image, Term* term, STAGED const real* weights) {
    lanes twice_cos = 2 * image[STEP_COS];
    for (uint first = 0; first < steps; first += STEP_MULTIPLE) {
#pragma unroll
        for (int j = 0; j < STEP_MULTIPLE; j++, weights += 2 * TILE * SLOT_REALS) {
            add_term(sum, weights, term->amplitude * term->cosine, term->amplitude * term->sine);
            advance(term, twice_cos, image[RATIO_CHANGE]);
        }
    }
}

INLINE void sum_run(lanes sum[KINDS][2], Tile tile, const lanes* image, const lanes* centre, STAGED const real* weights,
                    Lattice lattice, bool is_steep) {
    if (METHOD == PLAIN || is_steep) {
        for (uint point = 0; point < (METHOD == PLAIN ? 1 : 2 * tile.steps); point++) {
            lanes re, im;
            term_at(image, centre, offset_of(tile, point / 2, point % 2, lattice.stride), lattice, 1, &re, &im);
            add_term(sum, weights + point * TILE * SLOT_REALS, re, im);
        }
    } else {
        Term up, down;
        start_recurrence(image, centre, lattice.stride, 1, &up, &down);
        sum_side(sum, tile.steps, image, &up, weights);
        sum_side(sum, tile.steps, image, &down, weights + TILE * SLOT_REALS);
    }
}
#endif

// If all atoms are isotropic, BY_LL stands for all six second moments.
INLINE void add_moments(lanes* moment, lanes sum[KINDS][2], lanes h, lanes k) {
    lanes re = sum[W][0], im = sum[W][1];
    moment[BY_OCCUPANCY] += re;
    moment[BY_F_PRIME] += sum[V_PRIME][0], moment[BY_F_DOUBLE_PRIME] += sum[V_DOUBLE_PRIME][0];
    moment[BY_X] += h * im, moment[BY_Y] += k * im, moment[BY_Z] += sum[L_W][1];
    moment[BY_LL] += sum[SQUARE_W][0];
#if ANISOTROPIC
    moment[BY_HH] += h * (h * re), moment[BY_HK] += k * (h * re), moment[BY_KK] += k * (k * re);
    moment[BY_HL] += h * sum[L_W][0], moment[BY_KL] += k * sum[L_W][0];
#endif
}

// A work-group takes a block of GROUP_SIZE * WIDTH images, and every `partial_sums`-th tile. `moments` is
// [partial sum][moment][image], with the images padded to whole blocks. A launch with `first_tile` > 0 adds to it.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void sum_moments(
    global real* restrict moments, uint partial_sums, global const real* restrict images, uint image_count,
    global const real* restrict weights, global const real* restrict centres, global const Tile* restrict tiles,
    uint first_tile, uint tile_count, Lattice lattice, WEIGHT_PARAMETERS) {
    LOCAL_BUFFER(weight_buffer, SIDES * MAX_STEPS * TILE * SLOT_REALS);
    LOCAL_BUFFER(centre_buffer, CENTRE_REALS * TILE);
    uint blocks = get_num_groups(0) / partial_sums, partial = get_group_id(0) / blocks,
         padded = blocks * GROUP_SIZE * WIDTH;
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
    lanes axial[2 * MAX_STEPS];
    uint l_range = UINT_MAX;
#endif
    for (uint number = first_tile + partial; number < first_tile + tile_count; number += partial_sums) {
        Tile tile = tiles[number];
        SYNCHRONIZE;
        STAGED const real* staged_centres =
            STAGE(centre_buffer, centres + (size_t)number * CENTRE_REALS * TILE, CENTRE_REALS * TILE);
#if LOCAL_WEIGHTS
        STAGED const real* staged = (local const real*)weight_buffer;
        for (uint point = get_local_id(0); point < TILE * tile.steps; point += GROUP_SIZE) {
            STORE_WEIGHTS((local real2*)weight_buffer, number, tile, point)
        }
#else
        size_t first_weight = (size_t)(tile.first_slot - tiles[first_tile].first_slot) * SLOT_REALS;
        STAGED const real* staged =
            STAGE(weight_buffer, weights + first_weight, SIDES * tile.steps * TILE * SLOT_REALS);
#endif
        SYNCHRONIZE;
#if METHOD == PRODUCT
        if (tile.l_range != l_range) {
            l_range = tile.l_range;
            // The first tile of a range of l is its longest, so these factors serve the others too.
            FOR_STEPS(j, GROUP_SIZE > 1 ? MAX_STEPS : tile.steps, 1) {
                axial_factor(image[Z], image[Z_LOW], image[ISOTROPIC] * lattice.metric[2],
                             tile.l_start + j * lattice.stride, &axial[2 * j], &axial[2 * j + 1]);
            }
        }
#endif
        for (int run = 0; run < TILE; run++, staged += SLOT_REALS) {
            BROADCAST(centre, staged_centres[field * TILE + run], CENTRE_REALS);
            lanes sum[KINDS][2];
#pragma unroll
            for (int kind = 0; kind < KINDS; kind++) sum[kind][0] = sum[kind][1] = 0;
#if METHOD == PRODUCT
            WITH_STEPS(tile.steps, sum_run(sum, steps, image, centre, staged, axial));
#else
            sum_run(sum, tile, image, centre, staged, lattice, is_steep);
#endif
            add_moments(moment, sum, centre[H], centre[K]);
        }
    }

    moments += (size_t)partial * MOMENTS * padded + first_image;
#pragma unroll
    for (int i = 0; i < MOMENTS; i++, moments += padded) {
        store_lanes(first_tile == 0 ? moment[i] : load_lanes(moments) + moment[i], moments);
    }
}
