// Sums one segment of images along WIDTH runs of RUN reflections, without form factors.
//
// Only a run's first term needs a sine and an exponential. After it, with u = exp(i phase) and a = the amplitude,
//     u[j+1] = 2 cos(step) u[j] - u[j-1],    a[j+1] = a[j] ratio[j],    ratio[j+1] = ratio[j] 2^(-2 curvature),
// which is six multiply-adds a term with the sum. RUN = 1 is the plain sum, for any reflections.
//
// `starts` has planes of `plane` values: h, k, l, and if SPLIT_INDICES their rounding errors.
// `sums` is laid out as [segment][j][re, im][run of the batch].
// Defines: RUN, WIDTH, SPLIT_INDICES, REAL_BITS.

// A term that starts as 0 stays 0. Up to this curvature, one that underflows at the start of a run cannot rise above
// the working precision by its end: sqrt(curvature) RUN < sqrt(LARGEST_EXPONENT) - sqrt(bits of precision).
#define STEEPEST ((REAL_BITS == 64 ? REAL(400.0) : REAL(20.0)) / (RUN * RUN))

// index * coordinate, less whole turns. In f32 the plain product would lose the phase at high indices.
INLINE lanes turns_along(lanes index, lanes index_low, real coordinate, real coordinate_low) {
#if REAL_BITS == 64
    return index * coordinate;
#else
    lanes turns = fma(index, (lanes)coordinate, -nearest_integer(index * coordinate)) + index * coordinate_low;
    return SPLIT_INDICES ? turns + index_low * coordinate : turns;
#endif
}

INLINE lanes exponent_at(lanes h, lanes k, lanes l, real4 diagonal, real4 cross) {
    return h * (h * diagonal.x + k * cross.x + l * cross.y) + k * (k * diagonal.y + l * cross.z) + l * (l * diagonal.z);
}

kernel void sum_runs(global real* restrict sums, global const real* restrict starts, uint plane, uint first_run,
                     uint runs, global const Image* restrict images, global const Segment* restrict segments,
                     uint first_segment, uint segment_count, Lattice lattice) {
    uint item = get_global_id(0), items_per_segment = runs / WIDTH;
    uint run = item % items_per_segment * WIDTH, number = item / items_per_segment;
    if (number >= segment_count) return;
    Segment segment = segments[first_segment + number];

    lanes index[3], index_low[3];
#pragma unroll
    for (size_t axis = 0; axis < 3; axis++) {
        index[axis] = load_lanes(starts + axis * plane + first_run + run);
        index_low[axis] = SPLIT_INDICES ? load_lanes(starts + (axis + 3) * plane + first_run + run) : (lanes)0;
    }
    lanes h = index[0], k = index[1], l = index[2];
    lanes re[RUN], im[RUN];
#pragma unroll
    for (int j = 0; j < RUN; j++) re[j] = im[j] = 0;

    for (global const Image *image = images + segment.first, *end = image + segment.count; image < end; image++) {
        real4 site = image->site_weight, low = image->site_low_curvature;
        real4 diagonal = image->diagonal_cos, cross = image->cross_sin;
        lanes cosine, sine;
        cos_sin_turns(turns_along(h, index_low[0], site.x, low.x) + turns_along(k, index_low[1], site.y, low.y) +
                          turns_along(l, index_low[2], site.z, low.z),
                      &cosine, &sine);
        lanes amplitude = site.w * power_of_two(-exponent_at(h, k, l, diagonal, cross));
        re[0] += amplitude * cosine;
        im[0] += amplitude * sine;
#if RUN > 1
        real4 slope = image->slope_shrink;
        real curvature = low.w, twice_cos = 2 * diagonal.w;
        lanes cosine_before = cosine * diagonal.w + sine * cross.w, sine_before = sine * diagonal.w - cosine * cross.w;

#define ADD_TERM(j)                                                                                       \
    lanes cosine_next = twice_cos * cosine - cosine_before, sine_next = twice_cos * sine - sine_before; \
    cosine_before = cosine, sine_before = sine, cosine = cosine_next, sine = sine_next;                 \
    re[j] += amplitude * cosine, im[j] += amplitude * sine

        if (fabs(curvature) <= STEEPEST) {
            lanes ratio = power_of_two(-(curvature + h * slope.x + k * slope.y + l * slope.z));
#pragma unroll
            for (int j = 1; j < RUN; j++) {
                amplitude *= ratio;
                ratio += ratio * slope.w;
                ADD_TERM(j);
            }
        } else {
            // The indices move on and come back, exactly, since they are integers. Were they fixed, the compiler would
            // keep every step's in registers.
#pragma unroll
            for (int j = 1; j < RUN; j++) {
                h += lattice.step[0], k += lattice.step[1], l += lattice.step[2];
                amplitude = site.w * power_of_two(-exponent_at(h, k, l, diagonal, cross));
                ADD_TERM(j);
            }
            h -= (RUN - 1) * lattice.step[0], k -= (RUN - 1) * lattice.step[1], l -= (RUN - 1) * lattice.step[2];
        }
#endif
    }

    global real* out = sums + (size_t)number * RUN * 2 * runs + run;
#pragma unroll
    for (int j = 0; j < RUN; j++) {
        store_lanes(re[j], out + 2 * j * runs);
        store_lanes(im[j], out + (2 * j + 1) * runs);
    }
}
