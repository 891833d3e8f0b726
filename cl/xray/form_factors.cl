// Adds the segments' sums at each slot into two complex totals: `normal`, with each sum times its species' f0 + f',
// and `anomalous`, with f''. They stay apart, since a Friedel mate conjugates the sums but not the form factor.
//
// Where slots are too few to fill the device, several work-items each add a part of the segments.
// `sums` is [segment][re, im][slot], and `totals` is [partial sum][normal re, im, anomalous re, im][slot].

typedef struct {
    uint slots;
    uint runs;
    uint first_segment;  // of this slab; the first slab starts the totals, and later slabs add to them
    uint segment_count;
    uint partial_sums;
    uint gaussians;
} Sizes;

// F(0 0 0) adds thousands of equal terms, whose rounding errors would not cancel.
INLINE void kahan_add(lanes* sum, lanes* lost, lanes value) {
    lanes corrected = value - *lost, next = *sum + corrected;
    *lost = (next - *sum) - corrected;
    *sum = next;
}

kernel void apply_form_factors(global real* restrict totals, global const real* restrict sums,
                               global const real* restrict centres, global const Tile* restrict tiles,
                               global const Segment* restrict segments, global const real* restrict form_factors,
                               Lattice lattice, Sizes sizes) {
    uint item = get_global_id(0), vectors = (sizes.runs + WIDTH - 1) / WIDTH, slots = sizes.slots;
    uint run = item % vectors * WIDTH, point = item / vectors % (SIDES * MAX_STEPS),
         partial = item / vectors / (SIDES * MAX_STEPS);
    Tile tile = tiles[run / TILE];
    if (partial >= sizes.partial_sums || point >= SIDES * tile.steps) return;
    LOAD_CENTRES(centre, centres, run);
    lanes d_star_sq = d_star_sq_at(centre, offset_of(tile, point / 2, point % 2, lattice.stride), lattice);
    uint slot = tile.first_slot + point * TILE + run % TILE;

    totals += (size_t)partial * 4 * slots + slot;
    BROADCAST(total, sizes.first_segment == 0 ? (lanes)0 : load_lanes(totals + (size_t)field * slots), 4);
    segments += sizes.first_segment;
    uint end = (ulong)sizes.segment_count * (partial + 1) / sizes.partial_sums;
    for (uint number = (ulong)sizes.segment_count * partial / sizes.partial_sums; number < end;) {
        uint species = segments[number].species;
        lanes re = 0, im = 0, re_lost = 0, im_lost = 0;
        for (; number < end && segments[number].species == species; number++) {
            global const real* sum = sums + (size_t)number * 2 * slots + slot;
            kahan_add(&re, &re_lost, load_lanes(sum));
            kahan_add(&im, &im_lost, load_lanes(sum + slots));
        }
        global const real* row = form_factors + species * (2 + 2 * sizes.gaussians);
        lanes f = form_factor(row, sizes.gaussians, d_star_sq);
        total[0] += f * re, total[1] += f * im, total[2] += row[1] * re, total[3] += row[1] * im;
    }
#pragma unroll
    for (size_t i = 0; i < 4; i++) store_lanes(total[i], totals + i * slots);
}
