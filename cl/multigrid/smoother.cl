// The weights of a level's smoother, and the Lanczos steps that estimate the largest eigenvalue of R A R. R is the
// diagonal matrix of `roots`, which are one over the root of the diagonal's magnitudes.

// A diagonal entry up to `negligible` is the rounding of a zero, and counts as 1. The counter is the complement of the
// leading bits of the least entry that is not exactly 0; a negligible one, or in a Hermitian matrix a
// negative one, counts as 0 there.
kernel void find_roots(global uint* counters, global real* restrict roots, global number* restrict weights,
                       CSR_PARAMETERS, uint rows, real negligible, uint is_hermitian) {
    uint least = UINT_MAX;
    FOR_EACH_INDEX(row, rows) {
        uint k = find_entry(offsets, columns, row, row);
        number entry = k == NONE ? (number)0 : values[k];
        real size = modulus(entry);
        bool is_tiny = (is_hermitian ? real_part(entry) : size) <= negligible;
        if (size != 0) least = min(least, is_tiny ? 0 : leading_bits(size));
        size = size > negligible ? size : 1;
        roots[row] = 1 / sqrt(size);
        weights[row] = (is_hermitian ? from_real(1) : conjugate_phase(entry)) / size;
    }
    raise_to(counters, ~least);
}

// The counter is the leading bits of Gershgorin's bound. With `divides`, each weight is divided by its own row's bound,
// which gives l1-Jacobi (Baker et al., 2011). Unless `near_null` is null, it weighs the columns for that, so that the
// scale of a row of A does not matter.
kernel void bound_rows(global uint* counters, global number* restrict weights, CSR_PARAMETERS,
                       global const real* restrict roots, global const number* restrict near_null, uint rows,
                       uint divides) {
    real greatest = 0;
    FOR_EACH_INDEX(row, rows) {
        real sum = 0;
        FOR_ROW(k, offsets, row) sum += modulus(values[k]) * roots[columns[k]];
        sum *= roots[row];
        greatest = sum > greatest ? sum : greatest;
        if (divides && near_null && modulus(near_null[row]) > FLT_MIN) {
            sum = 0;
            FOR_ROW(k, offsets, row) sum += modulus(values[k]) * modulus(near_null[columns[k]]);
            sum *= roots[row] * roots[row] / modulus(near_null[row]);
        }
        if (divides && sum > 1) weights[row] /= sum;
    }
    raise_to(counters, leading_bits(greatest));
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

// One Jacobi sweep on A x = 0, for vectors that are stored row by row.
kernel void relax_near_null(global number* restrict relaxed, global const number* restrict x, CSR_PARAMETERS,
                            global const number* restrict weights, uint rows, uint vectors, real step) {
    FOR_EACH_INDEX(i, rows * vectors) {
        uint row = vectors == 1 ? i : (uint)i / vectors, vector = i - row * vectors;
        number sum = 0;
        FOR_ROW(k, offsets, row) sum += times(values[k], x[columns[k] * vectors + vector]);
        relaxed[i] = x[i] - step * times(weights[row], sum);
    }
}
