// The small matrices of GMRES (gmres.cl). Each kernel has one work-group for each right-hand side.
//
// The basis V has vectors of length 1 that need not be orthogonal. Its Gram matrix is measured, and gives the triangle
// T for which Q = V T is orthonormal. The Hessenberg matrix holds the columns of A M V in terms of Q, so the
// least-squares problem is GMRES's own. That has the effect of a second pass of Gram-Schmidt, without reading the basis
// again. It also lets a step leave out the older basis vectors while their coefficients are small.

// One right-hand side's part of the array `small`, for cycles of `restart` steps. Real values are stored as numbers.
typedef struct {
    global number* triangle;  // the Hessenberg matrix by columns, which the rotations make triangular
    global number* gram;      // in row j, conj(v_i) . v_j for i < j
    global number* inverse;   // T by columns, with zeros below its diagonal
    // For the present step j, in which q = A M v_j:
    global number* projections;   // conj(v_i) . q
    global number* overlaps;      // v_j in terms of Q
    global number* coefficients;  // q's projection on the basis, in terms of V
    global number* left_out;      // the terms of the squared length of that part of it which stays in v_(j+1)
    global number* factors;       // of the stored basis vectors in the next linear combination
    global number* first;         // one entry: the first basis vector that is subtracted from q
    global number* square;        // one entry: |q|^2
    global number* remainder;     // one entry: a lower bound on that without the projection
    // For the cycle:
    global number* norms;  // of the stored basis vectors
    global number* cosines;
    global number* sines;
    global number* rotated;  // the right-hand side of the least-squares problem; it has one entry more
    global number* largest;  // one entry: the largest norm of a column, which is near that of A M
} Hessenberg;

INLINE void find_parts(Hessenberg* h, global number* small, size_t restart) {
    size_t square = restart * restart;
    h->triangle = small + RHS * (3 * square + 9 * restart + 5), h->gram = h->triangle + square;
    h->inverse = h->gram + square, h->projections = h->inverse + square, h->overlaps = h->projections + restart;
    h->coefficients = h->overlaps + restart, h->left_out = h->coefficients + restart;
    h->factors = h->left_out + restart, h->first = h->factors + restart, h->square = h->first + 1;
    h->remainder = h->square + 1, h->norms = h->remainder + 1, h->cosines = h->norms + restart;
    h->sines = h->cosines + restart, h->rotated = h->sines + restart, h->largest = h->rotated + restart + 1;
}
#define DECLARE_HESSENBERG(h) \
    Hessenberg h;             \
    find_parts(&h, small, restart)

// Pairs of reals that hold one basis vector's two inner products.
#define PAIRS (1 + COMPLEX)
// Work-items that share the partial sums of one pair.
#define TEAM 16
// The coefficients that are left out may have this fraction of the length of what is new in q. They become T's next
// column, so the basis's condition number grows only with a low power of its size.
#define MOST_LEFT_OUT REAL(0.5)
#define FOR_EACH_ROW(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)

// Rotates column j, whose entry below the diagonal is `below`, and records the new residual. Returns whether the column
// is independent of the earlier ones.
INLINE bool rotate_column(const Hessenberg* h, global number* restrict column, uint j, real below, Scalars* scalars) {
    global const number *restrict cosines = h->cosines, *restrict sines = h->sines;
    number pivot = column[0];
    real square = below * below + real_dot(pivot, pivot);
    _Pragma("unroll 4") for (uint i = 0; i < j; i++) {
        number next = column[i + 1], cosine = cosines[i], inverse = conjugate(cosine);
        real sine = real_part(sines[i]);
        square += real_dot(next, next);
        column[i] = times(inverse, pivot) + sine * next;
        pivot = times(cosine, next) - sine * pivot;
    }
    real size = sqrt(square), diagonal = sqrt(real_dot(pivot, pivot) + below * below);
    real residual = real_part(h->rotated[j]);
    bool is_independent = diagonal > 16 * EPSILON * size;
    if (is_independent) {
        column[j] = from_real(diagonal);
        h->rotated[j] = conjugate(pivot) / diagonal * residual;
        residual *= -below / diagonal;
        h->rotated[j + 1] = from_real(residual);
    }
    *h->largest = from_real(fmax(real_part(*h->largest), size));
    record_residual(scalars, isfinite(size) ? residual * residual : size);
    // The Krylov space is invariant, and the next basis vector would be only rounding.
    stop_if(scalars, below <= 64 * EPSILON * size, NEEDS_CHECK);
    h->cosines[j] = pivot / diagonal, h->sines[j] = from_real(below / diagonal);
    return is_independent;
}

// Takes the squared norm of stored basis vector number `count`. That begins a cycle, or ends a step. `columns` counts
// the steps that x is to take.
INLINE void finish_step(const Hessenberg* h, global uint* columns, real square, uint count, uint restart, real unit,
                        global Scalars* target) {
    Scalars scalars = *target;
    real norm = sqrt(square);
    if (count < restart) h->norms[count] = from_real(norm);
    if (count > 0) {
        real below = norm / unit * (norm / unit);
        _Pragma("unroll 8") for (uint i = 0; i < count; i++) below -= real_part(h->left_out[i]);
        global number* column = h->triangle + (size_t)(count - 1) * restart;
        *columns += rotate_column(h, column, count - 1, below < 0 ? 0 : sqrt(below), &scalars);
    } else {
        *columns = 0, h->rotated[0] = from_real(norm), *h->largest = 0;
        if (scalars.restarts) record_residual(&scalars, square);
        stop_if(&scalars, !isfinite(square), NOT_FINITE);
        stop_if(&scalars, square == 0, NEEDS_CHECK);
        stop_if_stalled(&scalars);
    }
    *target = scalars;
}

// Makes column j from the sums of gmres_project, which `members` work-items have folded. `count` is j + 1, or 0 to do
// nothing.
INLINE void make_column(const Hessenberg* h, global const real2* sums, uint parts, uint members, uint j, uint count,
                        size_t restart, real unit) {
    global number *column = h->triangle + j * restart, *row = h->gram + j * restart;
    FOR_EACH_ROW(i, count) {
        real2 totals[PAIRS] = {0};
        UNROLL for (uint k = 0; k < PAIRS; k++) {
            global const real2* own = sums + (i * PAIRS + k) * parts;
            UNROLL for (uint m = 0; m < TEAM; m++) if (m < members) totals[k] += own[m];
        }
        real norms = real_part(h->norms[i]) * real_part(h->norms[j]);
        h->projections[i] = from_pair(totals[0]) / norms;
        *(i < j ? row + i : h->square) = from_pair(COMPLEX ? totals[PAIRS - 1] : totals[0].s10) / norms;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    // v_j and q in terms of the earlier columns of Q.
    FOR_EACH_ROW(i, count ? j : 0) {
        number of_last = 0, of_q = 0;
        _Pragma("unroll 8") for (uint k = 0; k < j; k++) {
            number stored = h->inverse[i * restart + k], entry = conjugate(stored);
            of_last += times(entry, row[k]), of_q += times(entry, h->projections[k]);
        }
        h->overlaps[i] = of_last, column[i] = of_q;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    // T's column j, q in terms of Q's, and the coefficients.
    FOR_EACH_ROW(i, count) {
        number of_last = 0, of_q = 0, on_last = h->projections[j];
        real new_in_last = 1, known = 0;
        _Pragma("unroll 8") for (uint k = 0; k < j; k++) {
            number entry = h->inverse[k * restart + i], overlap = h->overlaps[k], part = column[k];
            number mirrored = conjugate(overlap);
            of_last += times(entry, overlap), of_q += times(entry, part), on_last -= times(mirrored, part);
            new_in_last -= real_dot(overlap, overlap), known += real_dot(part, part);
        }
        real scale = 1 / sqrt(fmax(new_in_last, EPSILON));
        number entry = i < j ? -scale * of_last : from_real(scale), part = scale * on_last;
        h->inverse[j * restart + i] = entry, h->coefficients[i] = of_q + times(entry, part);
        if (i == j) {
            // Where the difference cancels, nothing is left out.
            column[j] = part;
            *h->remainder = from_real((1 - 256 * EPSILON) * real_part(*h->square) - known - real_dot(part, part));
        }
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    FOR_EACH_ROW(i, count) {
        real room = MOST_LEFT_OUT * MOST_LEFT_OUT * real_part(*h->remainder);
        number own = h->coefficients[i], image = 0;
        uint first = 0;
        _Pragma("unroll 8") for (uint k = 0; k < count; k++) {
            number other = h->coefficients[k], entry = h->gram[max(i, k) * restart + min(i, k)];
            entry = k > i ? entry : k < i ? conjugate(entry) : from_real((real)1);
            room -= real_dot(other, other);
            first += room > 0, image += room > 0 ? times(entry, other) : (number)0;
        }
        h->left_out[i] = from_real(i < first ? real_dot(own, image) : 0);
        h->factors[i] = -own * (unit / real_part(h->norms[i]));
        if (i == 0) *h->first = from_real((real)first);
    }
}

// Ends the step that made basis vector number `newest`, if that `is_pending`. Then it makes that vector's column,
// unless `parts` is 0. Each pair of gmres_project's sums has that many partial sums.
kernel void gmres_column(global number* small, global uint* restrict columns, global const real2* restrict norm_sums,
                         uint norm_parts, uint is_pending, global real2* partial_sums, uint parts, uint newest,
                         uint restart, real unit, global Scalars* scalars, local real2* scratch) {
    DECLARE_HESSENBERG(h);
    real square = add_partial_sums(norm_sums + RHS * norm_parts, norm_parts, scratch).s0;
    // The last work-item seldom has a part in the loop that follows.
    if (get_local_id(0) == GROUP_SIZE - 1 && is_pending && !scalars[RHS].stop) {
        finish_step(&h, columns + RHS, square, newest, restart, unit, scalars + RHS);
    }
    uint count = parts ? newest + 1 : 0, members = min(parts, (uint)TEAM);
    partial_sums += RHS * count * PAIRS * parts;
    FOR_EACH_ROW(i, count * PAIRS * members) {
        global real2* own = partial_sums + i / members * parts;
        real2 sum = 0;
        _Pragma("unroll 4") for (uint part = i % members; part < parts; part += TEAM) sum += own[part];
        own[i % members] = sum;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    make_column(&h, partial_sums, parts, members, newest, scalars[RHS].stop ? 0 : count, restart, unit);
}

// Solves the first `count` rows of the triangle for y, which holds the right-hand side. Returns the 1-norm.
INLINE real substitute_back(global number* restrict y, global const number* restrict triangle, uint count,
                            size_t restart) {
    real size = 0;
    for (uint i = count; i-- > 0;) {
        number sum = y[i];
        _Pragma("unroll 4") for (uint k = i + 1; k < count; k++) sum -= times(triangle[k * restart + i], y[k]);
        y[i] = sum = sum / real_part(triangle[i * restart + i]);
        size += l1_norm(sum);
    }
    return size;
}

// Finds the factors of x's step. With a singular matrix, the last columns can add so long a step that its rounding
// exceeds what they gain. Those are left out.
kernel void gmres_solve(global number* small, global const uint* restrict columns, uint restart,
                        global const Scalars* restrict scalars) {
    DECLARE_HESSENBERG(h);
    uint count = get_local_id(0) == 0 ? columns[RHS] : 0, used = count;
    global number* y = h.factors;
    // Once the Krylov space is exhausted, rounding makes a column seem to gain, at a fraction of the condition limit.
    real condition_limit = fmin(scalars[RHS].condition_limit / 64, 1 / EPSILON);
    for (real residual = l1_norm(h.rotated[count]); used > 0; used--) {
        for (uint i = 0; i < used; i++) y[i] = from_real((real)(i == used - 1));
        real condition = substitute_back(y, h.triangle, used, restart) * real_part(*h.largest);
        real gain = l1_norm(h.rotated[used - 1]);
        residual = hypot(residual, gain);
        if (condition <= 1000 + condition_limit * (gain / residual)) break;
    }
    for (uint i = 0; i < count; i++) y[i] = i < used ? h.rotated[i] : (number)0;
    substitute_back(y, h.triangle, used, restart);
    for (uint i = 0; i < used; i++) y[i] /= real_part(h.norms[i]);
}
