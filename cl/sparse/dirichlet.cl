// Kernels on the rows of a matrix that hold a boundary condition or a constraint. `rows` lists them, `diagonal` has
// their diagonal entries, and a launch takes the first `count`. Vectors have `length` numbers and lie one after the
// other; the second axis of a launch counts them.
//
// Defines:
//   COMPLEX     1 for complex numbers, else 0
//   GROUP_SIZE  work-items in a group
//   REAL_BITS   32 or 64

#define LIST_PARAMETERS \
    global const uint *restrict rows, global const number *restrict diagonal, uint count, uint length
#define INDEX_OF(i) (get_group_id(1) * (size_t)length + rows[i])

// Rounding alone can leave a residual of ROUNDING times the size of a row's terms. In f64 that is more, since
// true_residual includes the uncompensated sum there. A device may flush an unknown below LEAST_NORMAL to 0.
#if REAL_BITS == 64
#define EPSILON DBL_EPSILON
#define ROUNDING (32 * DBL_EPSILON)
#define LEAST_NORMAL DBL_MIN
#else
#define EPSILON FLT_EPSILON
#define ROUNDING (4 * FLT_EPSILON)
#define LEAST_NORMAL FLT_MIN
#endif

kernel void clear_rows(LIST_PARAMETERS, global number* restrict target) {
    FOR_EACH_INDEX(i, count) target[INDEX_OF(i)] = 0;
}

// A Jacobi sweep, x += r / diagonal, or x = b / diagonal if r is null.
kernel void relax_rows(LIST_PARAMETERS, global number* restrict x, global const number* restrict b,
                       global const number* restrict r) {
    FOR_EACH_INDEX(i, count) {
        size_t at = INDEX_OF(i);
        number value = quotient(b[at], diagonal[i]);
        if (r) {
            // If x was far off, the neighbours' terms are lost in the rounding of the step, or r has overflowed. Then b
            // / diagonal is the better value.
            number step = quotient(r[at], diagonal[i]), moved = x[at] + step;
            if (l1_norm(moved - value) > 8 * EPSILON * l1_norm(step)) value = moved;
        }
        x[at] = value;
    }
}

// Sets r to 0 in rows whose residual is only the rounding of their unknown, which with a penalty of 1e30 is 1e14.
kernel void discard_rounding(LIST_PARAMETERS, global number* restrict r, global const number* restrict x) {
    FOR_EACH_INDEX(i, count) {
        size_t at = INDEX_OF(i);
        real rounding = l1_norm(diagonal[i]) * fmax(ROUNDING * l1_norm(x[at]), LEAST_NORMAL);
        if (l1_norm(r[at]) <= rounding && isfinite(rounding)) r[at] = 0;
    }
}

// The same for the listed rows from `first` on, whose penalties are off the diagonal too, so that the neighbours'
// rounding counts as well. b stands in for the terms in columns that other ranks hold.
kernel void discard_block_rounding(LIST_PARAMETERS, global number* restrict r, global const number* restrict b,
                                   global const number* restrict x, CSR_PARAMETERS, uint first) {
    x += get_group_id(1) * (size_t)length;
    FOR_EACH_INDEX(i, count) {
        if (i < first) continue;
        size_t at = INDEX_OF(i);
        real rounding = ROUNDING * l1_norm(b[at]);
        for (uint k = offsets[rows[i]]; k < offsets[rows[i] + 1]; k++) {
            rounding += l1_norm(values[k]) * fmax(ROUNDING * l1_norm(x[columns[k]]), LEAST_NORMAL);
        }
        if (l1_norm(r[at]) <= rounding && isfinite(rounding)) r[at] = 0;
    }
}
