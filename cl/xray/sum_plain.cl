// The method PLAIN: a work-item sums one segment of images at WIDTH points, with a sine and an exponential for each
// term and no form factors. Work-items share nothing, so that even one point fills the device.
// `sums` is [segment][re, im][slot], and `runs` counts the points. terms.h has the defines.

kernel void sum_plain(global real* restrict sums, uint slots, global const real* restrict centres, uint runs,
                      global const real* restrict images, global const Segment* restrict segments, uint first_segment,
                      uint segment_count) {
    uint vectors = (runs + WIDTH - 1) / WIDTH;
    uint run = get_global_id(0) % vectors * WIDTH, segment_number = get_global_id(0) / vectors;
    if (segment_number >= segment_count) return;
    Segment segment = segments[first_segment + segment_number];
    LOAD_CENTRES(centre, centres, run);

    lanes sum_re = 0, sum_im = 0, re, im;
    for (size_t i = segment.first; i < segment.first + segment.count; i++) {
        BROADCAST(image, images[i * IMAGE_REALS + field], IMAGE_REALS);
        centre_term(image, centre, image[OCCUPANCY], &re, &im);
        sum_re += re, sum_im += im;
    }
    sums += (size_t)segment_number * 2 * slots + run;
    store_lanes(sum_re, sums);
    store_lanes(sum_im, sums + slots);
}
