// Adds up the segments' sums at each slot, each species' times its f0 + f' and times its f''. The two totals stay
// apart, since a Friedel mate conjugates the sums but not the form factor.
//
// Where slots are few, several shares of the segments are added side by side.
// `totals` is laid out as [share][re, im of the first; re, im of the second][slot].

typedef struct {
    uint slots;
    uint runs;
    uint first_segment;
    uint segment_count;
    uint shares;
    uint gaussians;
} Weighing;

// Kahan's sum: F(0 0 0) adds thousands of equal terms.
INLINE void add_carefully(lanes* sum, lanes* lost, lanes value) {
    lanes corrected = value - *lost, next = *sum + corrected;
    *lost = (next - *sum) - corrected;
    *sum = next;
}

kernel void weigh_sums(global real* restrict totals, global const real* restrict sums,
                       global const real* restrict centres, global const Tile* restrict tiles,
                       global const Segment* restrict segments, global const real* restrict form_factors,
                       Lattice lattice, Weighing weighing) {
    uint item = get_global_id(0), vectors = (weighing.runs + WIDTH - 1) / WIDTH, slots = weighing.slots;
    uint run = item % vectors * WIDTH, point = item / vectors % (SIDES * ARM), share = item / vectors / (SIDES * ARM);
    Tile tile = tiles[run / TILE];
    if (share >= weighing.shares || point >= SIDES * tile.arm) return;
    LOAD_CENTRES(centre, centres, run);
    lanes metric = metric_at(centre, offset_of(tile, point / 2, point % 2, lattice.stride), lattice);
    uint slot = tile.first_slot + point * TILE + run % TILE;

    totals += (size_t)share * 4 * slots + slot;
    BROADCAST(total, weighing.first_segment == 0 ? (lanes)0 : load_lanes(totals + (size_t)field * slots), 4);
    segments += weighing.first_segment;
    uint end = (ulong)weighing.segment_count * (share + 1) / weighing.shares;
    for (uint number = (ulong)weighing.segment_count * share / weighing.shares; number < end;) {
        uint species = segments[number].species;
        lanes re = 0, im = 0, re_lost = 0, im_lost = 0;
        for (; number < end && segments[number].species == species; number++) {
            global const real* sum = sums + (size_t)number * 2 * slots + slot;
            add_carefully(&re, &re_lost, load_lanes(sum));
            add_carefully(&im, &im_lost, load_lanes(sum + slots));
        }
        global const real* row = form_factors + species * (2 + 2 * weighing.gaussians);
        lanes f = form_factor(row, weighing.gaussians, metric);
        total[0] += f * re, total[1] += f * im, total[2] += row[1] * re, total[3] += row[1] * im;
    }
#pragma unroll
    for (size_t i = 0; i < 4; i++) store_lanes(total[i], totals + i * slots);
}
