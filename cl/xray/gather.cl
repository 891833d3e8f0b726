// Adds a reflection's sums over the segments of one slab, each species' times its form factor, to the result.
// The inversion, left out of the images, enters here: it adds exp(2 pi i h . t) conj(sum), before the complex factor.
// A row of `form_factors` is c + f', f'', then a and b of each of `gaussians` terms.

typedef struct {
    real s_squared;
    real inversion_turns;
    uint slot;  // of its real part among one segment's sums
    uint output;
} Entry;

typedef struct {
    uint runs;  // in a batch: the distance from a real part to its imaginary part
    uint segment_stride;
    uint gaussians;
    uint centrings;
    uint has_inversion;
} Gathering;

kernel void gather_sums(global real2* restrict factors, global const Entry* restrict entries, uint first_entry,
                        uint entry_count, global const real* restrict sums, global const Segment* restrict segments,
                        uint first_segment, uint segment_count, global const real* restrict form_factors,
                        Gathering gathering) {
    if (get_global_id(0) >= entry_count) return;
    Entry entry = entries[first_entry + get_global_id(0)];
    real2 mirror = 0;
    if (gathering.has_inversion) mirror = (real2)(cospi(2 * entry.inversion_turns), sinpi(2 * entry.inversion_turns));

    segments += first_segment;
    real2 total = 0;
    for (uint number = 0; number < segment_count;) {
        uint species = segments[number].species;
        Compensated re = {0, 0}, im = {0, 0};
        for (; number < segment_count && segments[number].species == species; number++) {
            global const real* sum = sums + (size_t)number * gathering.segment_stride + entry.slot;
            re = add_exactly(re, sum[0]);
            im = add_exactly(im, sum[gathering.runs]);
        }
        real2 sum = (real2)(rounded(re), rounded(im));
        sum += (real2)(mirror.x * sum.x + mirror.y * sum.y, mirror.y * sum.x - mirror.x * sum.y);

        global const real* row = form_factors + species * (2 + 2 * gathering.gaussians);
        real f = row[0];
        for (uint i = 1; i <= gathering.gaussians; i++) f += row[2 * i] * exp(-row[2 * i + 1] * entry.s_squared);
        total += (real2)(f * sum.x - row[1] * sum.y, f * sum.y + row[1] * sum.x);
    }
    total *= (real)gathering.centrings;
    factors[entry.output] = first_segment == 0 ? total : factors[entry.output] + total;
}
