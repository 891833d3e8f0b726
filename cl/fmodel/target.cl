// F_model, the targets with their derivatives, and map coefficients (Read, 1986; Lunin and Skovoroda, 1995).

#define MODEL_PARAMETERS                                                                                       \
    global const real2 *restrict f_calc, global const real2 *restrict f_mask, global const real *restrict k_total, \
        global const real *restrict k_mask
#define F_MODEL(number) (k_total[number] * (f_calc[number] + k_mask[number] * f_mask[number]))

// I0(x) exp(-x) or I0(x), whichever stays in range, and I1(x) / I0(x). The fits are 9.8.1 to 9.8.4 of Abramowitz and
// Stegun, good to 1.1e-6 in the ratio.
#define LARGE REAL(3.75)
INLINE real2 bessel(real x) {
    real2 sum;
    if (x < LARGE) {
        real t = x * x * (1 / (LARGE * LARGE));
        sum = (real2)(0.0045813f, 0.00032411f) * t + (real2)(0.0360768f, 0.00301532f);
        sum = (sum * t + (real2)(0.2659732f, 0.02658733f)) * t + (real2)(1.2067492f, 0.15084934f);
        sum = (sum * t + (real2)(3.0899424f, 0.51498869f)) * t + (real2)(3.5156229f, 0.87890594f);
        sum = sum * t + (real2)(1, 0.5f);
        return (real2)(sum.x, x * sum.y / sum.x);
    }
    real t = LARGE / x;
    sum = (real2)(0.00392377f, -0.00420059f) * t + (real2)(-0.01647633f, 0.01787654f);
    sum = (sum * t + (real2)(0.02635537f, -0.02895312f)) * t + (real2)(-0.02057706f, 0.02282967f);
    sum = (sum * t + (real2)(0.00916281f, -0.01031555f)) * t + (real2)(-0.00157565f, 0.00163801f);
    sum = (sum * t + (real2)(0.00225319f, -0.00362018f)) * t + (real2)(0.01328592f, -0.03988024f);
    sum = sum * t + (real)0.39894228f;
    return (real2)(sum.x / sqrt(x), sum.y / sum.x);
}

// The figure of merit, for X = 2 Fo D Fm / (epsilon beta).
INLINE real figure_of_merit(real x, bool is_centric) { return is_centric ? tanh(x / 2) : bessel(x).y; }

// A work-group finds D, and beta over the mean intensity, for one bin of the `members`. With amplitudes E that are
// normalised in the bin, the likelihood is greatest where sigma_A is the mean of m Eo Em. Acentric ones count twice.
kernel void estimate_errors(global real2* restrict bins, global real2* restrict amplitudes,
                            global const uint* restrict members, uint count,
                            global const Reflection* restrict reflections, MODEL_PARAMETERS) {
    local real2 scratch[GROUP_SIZE];
    uint bin = get_group_id(0), end = (ulong)count * (bin + 1) / get_num_groups(0);
    uint first = (ulong)count * bin / get_num_groups(0) + get_local_id(0);
    real2 squares = 0, weights = 0;
    for (uint i = first; i < end; i += GROUP_SIZE) {
        Reflection own = reflections[members[i]];
        real2 pair = (real2)(own.amplitude, modulus(F_MODEL(own.number))) / sqrt(own.epsilon * own.mean_intensity);
        real weight = own.flags & CENTRIC ? 1 : 2;
        squares += weight * pair * pair, weights += weight;
        amplitudes[i] = (real2)(pair.x * pair.y, weight);
    }
    weights = group_reduce(weights, scratch, false);
    squares = group_reduce(squares, scratch, false) / weights;
    real unit = squares.y > 0 ? 1 / (sqrt(squares.x) * sqrt(squares.y)) : 0;
    // The limits keep a gradient for a model that is all wrong, and a variance for one that is exact.
    real low = REAL(0.01), high = REAL(0.9999);
    for (int step = 0; step < 18; step++) {
        real sigma = (low + high) / 2, factor = 2 * sigma / (1 - sigma * sigma), sum = 0;
        for (uint i = first; i < end; i += GROUP_SIZE) {
            real product = unit * amplitudes[i].x, weight = amplitudes[i].y;
            sum += weight * product * figure_of_merit(factor * product, weight == 1);
        }
        bool is_low = group_reduce((real2)(sum, 0), scratch, false).x > sigma * weights.x;
        low = is_low ? sigma : low, high = is_low ? high : sigma;
    }
    if (get_local_id(0) == 0) bins[bin] = (real2)(low * squares.x * unit, squares.x * (1 - low * low));
}

// The mean of (D, ln beta) over a bin and its neighbours. The outer bins stay as they are, to keep their trend.
INLINE real2 smoothed(global const real2* bins, int bin, int count) {
    int reach = bin > 0 && bin < count - 1;
    real2 sum = 0;
    for (int other = bin - reach; other <= bin + reach; other++) sum += (real2)(bins[other].x, log(bins[other].y));
    return sum / (2 * reach + 1);
}

kernel void smooth_errors(global real2* restrict smooth, global const real2* restrict bins, uint count) {
    FOR_EACH_INDEX(bin, count) smooth[bin] = smoothed(bins, bin, count);
}

kernel void interpolate_errors(global real* restrict d, global real* restrict beta, global const real2* restrict smooth,
                               uint bins, global const Reflection* restrict reflections, uint count) {
    FOR_EACH_INDEX(i, count) {
        real place = reflections[i].among_bins;
        uint bin = min((uint)place, bins - 1), number = reflections[i].number;
        real2 own = smooth[bin] + (place - bin) * (smooth[min(bin + 1, bins - 1)] - smooth[bin]);
        d[number] = own.x, beta[number] = exp(own.y) * reflections[i].mean_intensity;
    }
}

// The sums are of the target, the figures of merit, and |Fo - Fm| in the work and in the free set.
kernel void evaluate_model(global real* restrict sums, global real2* restrict f_model, global real2* restrict by_f_calc,
                           global real* restrict fom, global real2* restrict fwt, global real2* restrict delfwt,
                           CHUNK_PARAMETERS, MODEL_PARAMETERS, global const real* restrict d,
                           global const real* restrict beta, uint is_likelihood) {
    local real2 scratch[GROUP_SIZE];
    real own_sums[4] = {0};
    FOR_CHUNK(i) {
        Reflection own = reflections[i];
        uint number = own.number;
        bool is_centric = own.flags & CENTRIC;
        real2 f = f_model[number] = F_MODEL(number);
        real observed = own.amplitude, size = modulus(f), expected = d[number] * size, v = own.epsilon * beta[number];
        real2 phase = size > 0 ? f / size : (real2)0;
        // The square is completed, since its terms and ln I0 nearly cancel for a good model.
        real x = 2 * observed * expected / v, m, term = (observed - expected) * (observed - expected) / v;
        if (is_centric) {
            real fall = exp(-x);
            m = (1 - fall) / (1 + fall);
            term = (term + log(REAL(6.283185307179586) * v / ((1 + fall) * (1 + fall)))) / 2;
        } else {
            real2 functions = bessel(x);
            m = functions.y;
            term += log(v / (2 * observed * functions.x)) + (x < LARGE ? x : 0);
        }
        real slope = (is_centric ? 1 : 2) * d[number] * (expected - m * observed) / v;
        if (!is_likelihood) term = (observed - size) * (observed - size), slope = 2 * (size - observed);
        by_f_calc[number] = own.weight * slope * k_total[number] * phase;
        fom[number] = m;
        fwt[number] = (is_centric ? m * observed : 2 * m * observed - expected) * phase;
        delfwt[number] = (m * observed - expected) * phase;
        real gap = fabs(observed - size);
        own_sums[0] += own.weight * term, own_sums[1] += m;
        own_sums[2] += own.flags & FREE ? 0 : gap, own_sums[3] += own.flags & FREE ? gap : 0;
    }
    STORE_SUMS(sums, own_sums, 4, scratch)
}
