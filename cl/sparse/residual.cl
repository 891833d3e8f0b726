// The true residual of each vector. Rows of over LONG_ROW entries are listed in `long_rows`, and a whole work-group
// takes each of those.

typedef struct {
    Compensated re;
    Compensated im;
} Remainder;

INLINE Remainder remainder_of(real2 b) {
    Remainder whole = {{b.s0, 0}, {b.s1, 0}};
    return whole;
}

// `sum` less every `step`-th entry's product, from entry `first` to `last`.
INLINE Remainder subtract_products(Remainder sum, global const uint* columns, global const number* values,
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
INLINE real2 plain_remainder(real2 b, global const uint* columns, global const number* values, global const number* x,
                             uint first, uint last) {
#pragma OPENCL FP_CONTRACT OFF
    number sum = 0;
    for (uint k = first; k < last; k++) sum += times(values[k], x[columns[k]]);
    return b - (real2)(sum);
}

// r = b - A x. Success is judged by it, and near the end it is all cancellation, so it is summed in twice the working
// precision. In f64 a row takes the plain sum where that is larger, so that a success also survives the caller's check.
kernel void true_residual(global number* restrict r, global const number* restrict x, global const number* restrict b,
                          local real2* scratch, CSR_PARAMETERS, uint rows,
                          global const uint* restrict long_rows, uint long_row_count) {
    size_t first = get_group_id(1) * rows;
    r += first, x += first, b += first;
    FOR_SHARE_OF(row, rows) {
        if (offsets[row + 1] - offsets[row] > LONG_ROW) continue;
        Remainder sum = remainder_of((real2)(b[row]));
        sum = subtract_products(sum, columns, values, x, offsets[row], offsets[row + 1], 1);
        real2 exact = (real2)(rounded(sum.re), rounded(sum.im)), plain = exact;
        if (REAL_BITS == 64)
            plain = plain_remainder((real2)(b[row]), columns, values, x, offsets[row], offsets[row + 1]);
        r[row] = from_pair(maxmag(exact, plain));
    }
    uint item = get_local_id(0);
    for (uint i = get_group_id(0); i < long_row_count; i += get_num_groups(0)) {
        uint row = long_rows[i];
        Remainder start = remainder_of(item == 0 ? (real2)(b[row]) : (real2)0);
        Remainder sum = subtract_products(start, columns, values, x, offsets[row] + item, offsets[row + 1], GROUP_SIZE);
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
