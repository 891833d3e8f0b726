// The true residual b - A x from CSR, by compensated dot products (Ogita, Rump and Oishi, 2005). Vectors lie one after
// the other, and the second axis of a launch counts them.
//
// Defines:
//   LONG_ROW    a row with more entries is listed in `long_rows`, and a whole work-group shares it
//   COMPLEX     1 for complex numbers, else 0
//   GROUP_SIZE  work-items in a group

typedef struct {
    Compensated re;
    Compensated im;
} Residual;

INLINE Residual residual_from(real2 b) {
    Residual whole = {{b.s0, 0}, {b.s1, 0}};
    return whole;
}

// `sum` minus values[k] * x[columns[k]], for k from `first` up to `last` in steps of `step`.
INLINE Residual subtract_products(Residual sum, global const uint* columns, global const number* values,
                                  global const number* x, uint first, uint last, uint step) {
    for (uint k = first; k < last; k += step) {
        real2 a = (real2)(values[k]), factor = (real2)(x[columns[k]]);
        sum.re = add_product(sum.re, -a.s0, factor.s0);
        if (COMPLEX) {
            sum.re = add_product(sum.re, a.s1, factor.s1);
            sum.im = add_product(add_product(sum.im, -a.s0, factor.s1), -a.s1, factor.s0);
        }
    }
    return sum;
}

// One row of b - A x as a caller's own check in f64 finds it: in order, with every operation rounded.
INLINE real2 plain_residual(real2 b, global const uint* columns, global const number* values, global const number* x,
                            uint first, uint last) {
#pragma OPENCL FP_CONTRACT OFF
    number sum = 0;
    for (uint k = first; k < last; k++) sum += times(values[k], x[columns[k]]);
    return b - (real2)(sum);
}

// r = b - A x. Near convergence nearly all digits cancel, so it is summed in twice the working precision. In f64, a
// short row takes the uncompensated sum if that is larger, so that a converged x also passes the caller's own check.
kernel void true_residual(global number* restrict r, global const number* restrict x, global const number* restrict b,
                          local real2* scratch, CSR_PARAMETERS, uint rows, global const uint* restrict long_rows,
                          uint long_row_count) {
    size_t first = get_group_id(1) * rows;
    r += first, x += first, b += first;
    FOR_EACH_INDEX(row, rows) {
        if (offsets[row + 1] - offsets[row] > LONG_ROW) continue;
        Residual sum = residual_from((real2)(b[row]));
        sum = subtract_products(sum, columns, values, x, offsets[row], offsets[row + 1], 1);
        real2 exact = (real2)(rounded(sum.re), rounded(sum.im)), plain = exact;
        if (REAL_BITS == 64)
            plain = plain_residual((real2)(b[row]), columns, values, x, offsets[row], offsets[row + 1]);
        r[row] = from_pair(maxmag(exact, plain));
    }
    uint item = get_local_id(0);
    for (uint i = get_group_id(0); i < long_row_count; i += get_num_groups(0)) {
        uint row = long_rows[i];
        Residual start = residual_from(item == 0 ? (real2)(b[row]) : (real2)0);
        Residual sum = subtract_products(start, columns, values, x, offsets[row] + item, offsets[row + 1], GROUP_SIZE);
        real2 low = group_reduce((real2)(sum.re.low, sum.im.low), scratch, false);
        scratch[item] = (real2)(sum.re.high, sum.im.high);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 0) {
            Compensated re = {0, low.s0}, im = {0, low.s1};
            for (uint other = 0; other < GROUP_SIZE; other++) {
                re = add_exactly(re, scratch[other].s0);
                im = add_exactly(im, scratch[other].s1);
            }
            r[row] = from_pair((real2)(rounded(re), rounded(im)));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
