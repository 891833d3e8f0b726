// The weights of a level's smoother, and the Lanczos steps that estimate the largest eigenvalue of R A R. R is the
// diagonal matrix of `roots`, which are one over the root of the diagonal's magnitudes.

// Diagonal entries are judged over their rows' `masses`, unless that is null. One up to `negligible` is the rounding
// of a zero, and counts as 1. The counter is the complement of the leading bits of the least that is not exactly 0; a
// negligible one, or in a Hermitian matrix a negative one, counts as 0 there.
kernel void find_roots(global uint* counters, global real* restrict roots, global number* restrict weights,
                       CSR_PARAMETERS, global const real* restrict masses, uint rows, real negligible,
                       uint is_hermitian) {
    uint least = UINT_MAX;
    FOR_EACH_INDEX(row, rows) {
        uint k = find_entry(offsets, columns, row, row);
        number entry = k == NONE ? (number)0 : values[k];
        real size = modulus(entry), mass = masses ? masses[row] : 1;
        bool is_tiny = (is_hermitian ? real_part(entry) : size) <= negligible * mass;
        if (size != 0) least = min(least, is_tiny ? 0 : leading_bits(size / mass));
        size = size > negligible * mass ? size : 1;
        roots[row] = 1 / sqrt(size);
        weights[row] = (is_hermitian ? from_real(1) : conjugate_phase(entry)) / size;
    }
    raise_to(counters, ~least);
}

// The counters are the leading bits of two of Gershgorin's bounds. Unless `near_null` is null, it weighs the columns
// for the second, which is then 2 for any diffusion problem, whatever the scale of its rows. With `divides`, each
// weight is divided by its own row's second bound, which gives l1-Jacobi (Baker et al., 2011).
kernel void bound_rows(global uint* counters, global number* restrict weights, CSR_PARAMETERS,
                       global const real* restrict roots, global const number* restrict near_null, uint rows,
                       uint divides) {
    real2 greatest = 0;
    FOR_EACH_INDEX(row, rows) {
        real plain = 0, weighed = 0, own = near_null ? modulus(near_null[row]) : 0;
        FOR_ROW(k, offsets, row) {
            plain += modulus(values[k]) * roots[columns[k]];
            if (near_null) weighed += modulus(values[k]) * modulus(near_null[columns[k]]);
        }
        plain *= roots[row];
        weighed = own > FLT_MIN ? weighed * roots[row] * roots[row] / own : plain;
        if (divides && weighed > 1) weights[row] /= weighed;
        // A weight of 0 gives a bound only in a row that is not coupled.
        real2 bounds = (real2)(plain, own > FLT_MIN || plain < REAL(1.0001) ? weighed : FLT_MAX);
        greatest = bounds > greatest ? bounds : greatest;
    }
    raise_to(counters, leading_bits(greatest.s0)), raise_to(counters + 1, leading_bits(greatest.s1));
}

// A start vector that favours no eigenvector, and the partial sums of (0, its squared norm).
kernel void start_lanczos(global real2* restrict partial_sums, global number* restrict w, uint rows, uint first_row) {
    local real2 scratch[GROUP_SIZE];
    real2 sums = 0;
    FOR_EACH_INDEX(row, rows) {
        real value = scramble((first_row + row + 1) & INT_MAX) * REAL(0x1p-30) - 1;
        w[row] = from_real(value), sums.s1 += value * value;
    }
    store_partial_sum(partial_sums, sums, scratch);
}

// w = factor (w - alpha v), which is the next v.
kernel void normalise_lanczos(global number* restrict w, global const number* restrict v, uint rows, real alpha,
                              real factor) {
    FOR_EACH_INDEX(row, rows) w[row] = factor * (w[row] - alpha * v[row]);
}

// w = R A R v - beta w, where w holds the v before, and the partial sums of (v . w, w . w).
kernel void multiply_lanczos(global real2* restrict partial_sums, global number* restrict w,
                             global const number* restrict v, CSR_PARAMETERS, global const real* restrict roots,
                             uint rows, real beta) {
    local real2 scratch[GROUP_SIZE];
    real2 sums = 0;
    FOR_EACH_INDEX(row, rows) {
        number sum = 0;
        FOR_ROW(k, offsets, row) sum += times(values[k], roots[columns[k]] * v[columns[k]]);
        number own = w[row] = roots[row] * sum - beta * w[row];
        sums += (real2)(real_dot(v[row], own), real_dot(own, own));
    }
    store_partial_sum(partial_sums, sums, scratch);
}

// One Jacobi sweep on A x = 0, for vectors that are stored row by row, and the partial sums of (x . W A x, x . x).
kernel void relax_near_null(global real2* restrict partial_sums, global number* restrict relaxed,
                            global const number* restrict x, CSR_PARAMETERS, global const number* restrict weights,
                            uint rows, uint vectors, real step) {
    local real2 scratch[GROUP_SIZE];
    real2 sums = 0;
    FOR_EACH_INDEX(i, rows * vectors) {
        uint row = vectors == 1 ? i : (uint)i / vectors, vector = i - row * vectors;
        number sum = 0;
        FOR_ROW(k, offsets, row) sum += times(values[k], x[columns[k] * vectors + vector]);
        sum = times(weights[row], sum);
        relaxed[i] = x[i] - step * sum;
        sums += (real2)(real_dot(x[i], sum), real_dot(x[i], x[i]));
    }
    store_partial_sum(partial_sums, sums, scratch);
}
