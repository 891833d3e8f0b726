// The way from the solver's system into a cycle and back. The cycle works on one vector, for the matrix L A R with a
// unit diagonal, and perhaps in lower precision. L and R are diagonal, and equal for a Hermitian matrix.
//
// Defines:
//   COMPLEX     1 for complex numbers, else 0
//   CYCLE_BITS  the cycle's precision, 32 or 64; REAL_BITS is the solver's

#if CYCLE_BITS == 64
#define cycle_real double
#else
#define cycle_real float
#endif
#if COMPLEX
#define cycle_number PASTE(cycle_real, 2)
#define cycle_times(a, x) ((a).s0 * (x) + (a).s1 * (cycle_number)(-(x).s1, (x).s0))
#else
#define cycle_number cycle_real
#define cycle_times times
#endif
#define narrow PASTE(convert_, cycle_number)
#define widen PASTE(convert_, number)

// A row that is not free becomes a row of the identity, and its column is cleared. `kinds` is null if all rows are
// free.
enum { FREE, PENALTY, FIXED, CONSTRAINT };
#define KIND(row) (kinds ? kinds[row] : FREE)

// `left` is null for a Hermitian matrix. A fixed row's factors are 0, so that the cycle leaves its unknown alone.
kernel void find_scaling(global number* restrict left, global real* restrict right,
                         global const number* restrict diagonal, global const uint* restrict kinds, uint rows) {
    FOR_EACH_INDEX(row, rows) {
        real size = modulus(diagonal[row]), root = KIND(row) == FIXED ? 0 : size > 0 ? 1 / sqrt(size) : 1;
        right[row] = root;
        // A constraint's Schur complement has the opposite sign to the other rows.
        if (left) left[row] = (KIND(row) == CONSTRAINT ? -root : root) * conjugate_phase(diagonal[row]);
    }
}

// `sign` turns a negative definite matrix round.
kernel void scale_matrix(global cycle_number* restrict scaled, CSR_PARAMETERS, global const number* restrict left,
                         global const real* restrict right, global const uint* restrict kinds, uint rows, real sign) {
    FOR_EACH_ENTRY(row, k, offsets, rows) {
        number value = (left ? times(left[row], values[k]) : sign * right[row] * values[k]) * right[columns[k]];
        scaled[k] = narrow(KIND(row) == FREE && KIND(columns[k]) == FREE ? value : from_real(columns[k] == row));
    }
}

// The near-null vectors of the scaled matrix, row by row. Those of A are `given`, or ones if that is null.
kernel void scale_near_null(global cycle_number* restrict scaled, global const number* restrict given,
                            global const real* restrict right, global const uint* restrict kinds, uint rows,
                            uint vectors, real factor) {
    FOR_EACH_INDEX(row, rows) {
        real root = KIND(row) == FREE ? factor / right[row] : 0;
        for (uint i = row * vectors; i < (row + 1) * vectors; i++) {
            scaled[i] = narrow(root * (given ? given[i] : from_real(1)));
        }
    }
}

// The cycle's right-hand side, from the solver's r for right-hand side `vector`. Unless x is null, it gets the first
// smoothing step, which begins at 0 and so needs no product.
kernel void enter_cycle(global cycle_number* restrict b, global cycle_number* restrict x,
                        global const cycle_number* restrict weights, cycle_real step, global const number* restrict r,
                        global const number* restrict left, global const real* restrict right, real factor, uint rows,
                        uint vector) {
    r += (size_t)vector * rows;
    FOR_EACH_INDEX(row, rows) {
        cycle_number own = b[row] = narrow(left ? times(factor * left[row], r[row]) : factor * right[row] * r[row]);
        if (x) x[row] = step * cycle_times(weights[row], own);
    }
}

// That step on a coarser level.
kernel void start_smoothing(global cycle_number* restrict x, global const cycle_number* restrict b,
                            global const cycle_number* restrict weights, cycle_real step, uint rows) {
    FOR_EACH_INDEX(row, rows) x[row] = step * cycle_times(weights[row], b[row]);
}

// The solver's z for right-hand side `vector`, from the cycle's solution.
kernel void leave_cycle(global number* restrict z, global const cycle_number* restrict x,
                        global const real* restrict right, real factor, uint rows, uint vector) {
    z += (size_t)vector * rows;
    FOR_EACH_INDEX(row, rows) z[row] = factor * right[row] * widen(x[row]);
}
