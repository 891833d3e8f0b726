// y = A x, and this work-group's share of Re(x* . y) unless `shares` is null. `scalars` may be null too.
// Rows of over LONG_ROW entries are listed in `long_rows`, and a whole work-group takes each of those.
// Defines: COMPLEX, LONG_ROW, SLICE (rows in a slice).

#if COMPLEX
#define number real2
#define times(a, x) ((a).s0 * (x) + (a).s1 * (real2)(-(x).s1, (x).s0))
#define real_dot(a, b) ((a).s0 * (b).s0 + (a).s1 * (b).s1)
#define from_pair(pair) (pair)
#else
#define number real
#define times(a, x) ((a) * (x))
#define real_dot(a, b) ((a) * (b))
#define from_pair(pair) (pair).s0
#endif

#define NO_ENTRY UINT_MAX
// Entries that a work-item loads before it uses the first.
#define BATCH 8

#define CSR_PARAMETERS                                                                                           \
    global const uint* restrict offsets, global const uint* restrict columns, global const number* restrict values, \
        uint rows, global const uint* restrict long_rows, uint long_row_count
#define CSR_ARGUMENTS offsets, columns, values, rows, long_rows, long_row_count

INLINE void finish_product(global number* restrict y, global const number* restrict x, global real2* restrict shares,
                           local real2* scratch, real share, CSR_PARAMETERS) {
    for (uint i = get_group_id(0); i < long_row_count; i += get_num_groups(0)) {
        uint row = long_rows[i];
        number sum = 0;
#pragma unroll 4
        for (uint k = offsets[row] + get_local_id(0); k < offsets[row + 1]; k += GROUP_SIZE)
            sum += times(values[k], x[columns[k]]);
        sum = from_pair(group_reduce((real2)(sum), scratch, false));
        if (get_local_id(0) == 0) {
            y[row] = sum;
            if (shares) share += real_dot(x[row], sum);
        }
    }
    if (shares) store_share(shares, (real2)(share, 0), scratch);
}

// From the CSR arrays, one work-item a row.
kernel void multiply_rows(global number* restrict y, global const number* restrict x, global real2* restrict shares,
                          global const Scalars* restrict scalars, local real2* scratch, CSR_PARAMETERS) {
    if (scalars && scalars->stop) return;
    real share = 0;
    FOR_SHARE_OF(row, rows) {
        size_t first = offsets[row], last = offsets[row + 1];
        if (last - first > LONG_ROW) continue;
        number sum = 0;
#pragma unroll 1
        for (size_t k = first; k < last; k++) sum += times(values[k], x[columns[k]]);
        y[row] = sum;
        if (shares) share += real_dot(x[row], sum);
    }
    finish_product(y, x, shares, scratch, share, CSR_ARGUMENTS);
}

// From sliced ELL: SLICE rows are padded to one length and stored column by column, so that neighbouring work-items
// read neighbouring entries. `order` gives the row in each of `slots` places; if it is null, they are in order.
kernel void multiply_slices(global number* restrict y, global const number* restrict x, global real2* restrict shares,
                            global const Scalars* restrict scalars, local real2* scratch, CSR_PARAMETERS,
                            global const uint* restrict slice_offsets, global const uint* restrict slice_columns,
                            global const number* restrict slice_values, global const uint* restrict order, uint slots) {
    if (scalars && scalars->stop) return;
    real share = 0;
    FOR_SHARE_OF(slot, slots) {
        uint row = order ? order[slot] : slot, last = slice_offsets[slot / SLICE + 1];
        number sum = 0;
        for (uint first = slice_offsets[slot / SLICE] + slot % SLICE; first < last; first += BATCH * SLICE) {
            uint column[BATCH];
            number value[BATCH];
#pragma unroll
            for (uint i = 0; i < BATCH; i++) {
                column[i] = NO_ENTRY, value[i] = 0;
                if (first + i * SLICE < last)
                    column[i] = slice_columns[first + i * SLICE], value[i] = slice_values[first + i * SLICE];
            }
#pragma unroll
            for (uint i = 0; i < BATCH; i++) {
                number factor = 0;
                if (column[i] != NO_ENTRY) factor = x[column[i]];
                sum += times(value[i], factor);
            }
        }
        y[row] = sum;
        if (shares) share += real_dot(x[row], sum);
    }
    finish_product(y, x, shares, scratch, share, CSR_ARGUMENTS);
}

// Copies the CSR arrays into the slices.
kernel void fill_slices(CSR_PARAMETERS, global const uint* restrict slice_offsets, global uint* restrict slice_columns,
                        global number* restrict slice_values, global const uint* restrict order, uint slots) {
    FOR_SHARE_OF(slot, slots) {
        uint row = order ? order[slot] : slot, k = offsets[row];
        for (uint place = slice_offsets[slot / SLICE] + slot % SLICE; place < slice_offsets[slot / SLICE + 1];
             place += SLICE, k++) {
            bool exists = k < offsets[row + 1];
            slice_columns[place] = exists ? columns[k] : NO_ENTRY;
            slice_values[place] = exists ? values[k] : (number)0;
        }
    }
}

typedef struct {
    Compensated re;
    Compensated im;
} Remainder;

// b less every `step`-th entry's product, from entry `first` to `last`.
INLINE Remainder subtract_products(real2 b, global const uint* columns, global const number* values,
                                   global const number* x, uint first, uint last, uint step) {
    Remainder sum = {{b.s0, 0}, {b.s1, 0}};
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
                          local real2* scratch, CSR_PARAMETERS) {
    FOR_SHARE_OF(row, rows) {
        if (offsets[row + 1] - offsets[row] > LONG_ROW) continue;
        Remainder sum = subtract_products((real2)(b[row]), columns, values, x, offsets[row], offsets[row + 1], 1);
        real2 exact = (real2)(rounded(sum.re), rounded(sum.im)), plain = exact;
        if (REAL_BITS == 64)
            plain = plain_remainder((real2)(b[row]), columns, values, x, offsets[row], offsets[row + 1]);
        r[row] = from_pair(maxmag(exact, plain));
    }
    uint item = get_local_id(0);
    for (uint i = get_group_id(0); i < long_row_count; i += get_num_groups(0)) {
        uint row = long_rows[i];
        real2 start = item == 0 ? (real2)(b[row]) : (real2)0;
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
