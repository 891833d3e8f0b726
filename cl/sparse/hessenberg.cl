// The small least-squares problem of GMRES (gmres.cl). Each kernel has one work-group for each right-hand side.

// One right-hand side's part of the array `small`, for cycles of `restart` steps. Real values are stored as numbers.
typedef struct {
    global number* triangle;     // the Hessenberg matrix by columns, which the rotations make triangular
    global number* gram;         // in row j, conj(v_i) . v_j for i < j
    global number* projections;  // conj(v_i) . A M v_j for the present j
    global number* factors;      // of the stored basis vectors in the next linear combination
    global number* norms;        // of the stored basis vectors
    global number* cosines;
    global number* sines;
    global number* rotated;  // the right-hand side of the least-squares problem; it has one entry more
    global number* largest;  // one entry: the largest norm of a column, which is near that of A M
} Hessenberg;

INLINE void find_parts(Hessenberg* h, global number* small, size_t restart) {
    h->triangle = small + RHS * (restart * (2 * restart + 6) + 2);
    h->gram = h->triangle + restart * restart, h->projections = h->gram + restart * restart;
    h->factors = h->projections + restart, h->norms = h->factors + restart, h->cosines = h->norms + restart;
    h->sines = h->cosines + restart, h->rotated = h->sines + restart, h->largest = h->rotated + restart + 1;
}
#define DECLARE_HESSENBERG(h) \
    Hessenberg h;             \
    find_parts(&h, small, restart)

// Pairs of reals that hold one basis vector's two inner products.
#define PAIRS (1 + COMPLEX)
// Work-items that share the partial sums of one pair.
#define TEAM 16

// Makes column count - 1 from the partial sums of gmres_project, of which each pair has `parts`.
//
// The basis is orthonormal only up to its Gram matrix I + E, so the projections c are corrected to (I - E) c. That has
// the effect of a second pass of Gram-Schmidt, without reading the basis again.
kernel void gmres_column(global number* small, global real2* partial_sums, uint parts, uint count, uint restart,
                         real unit, global const Scalars* restrict scalars) {
    DECLARE_HESSENBERG(h);
    partial_sums += RHS * count * PAIRS * parts;
    uint j = count - 1, item = get_local_id(0), members = min(parts, (uint)TEAM);
    if (scalars[RHS].stop) count = 0;
    for (uint i = item; i < count * PAIRS * members; i += GROUP_SIZE) {
        global real2* own = partial_sums + i / members * parts;
        real2 sum = 0;
        for (uint part = i % members; part < parts; part += TEAM) sum += own[part];
        own[i % members] = sum;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint i = item; i < count; i += GROUP_SIZE) {
        real2 sums[PAIRS] = {0};
        UNROLL for (uint k = 0; k < PAIRS; k++) {
            global const real2* own = partial_sums + (i * PAIRS + k) * parts;
            UNROLL for (uint m = 0; m < TEAM; m++) if (m < members) sums[k] += own[m];
        }
        real norms = real_part(h.norms[i]) * real_part(h.norms[j]);
        h.projections[i] = from_pair(sums[0]) / norms;
        h.gram[(size_t)j * restart + i] = from_pair(COMPLEX ? sums[PAIRS - 1] : sums[0].s10) / norms;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint i = item; i < count; i += GROUP_SIZE) {
        number correction = 0;
        _Pragma("unroll 8") for (uint k = 0; k < count; k++) {
            number entry = h.gram[(size_t)max(i, k) * restart + min(i, k)];
            entry = k > i ? entry : k < i ? conjugated(entry) : (number)0;
            correction += times(entry, h.projections[k]);
        }
        number entry = h.projections[i] - correction;
        h.triangle[(size_t)j * restart + i] = entry;
        h.factors[i] = -entry * (unit / real_part(h.norms[i]));
    }
}

// Rotates column j, whose entry below the diagonal is `below`, and records the new residual. Returns whether the column
// is independent of the earlier ones.
INLINE bool rotate_column(const Hessenberg* h, global number* restrict column, uint j, real below, Scalars* scalars) {
    global const number *restrict cosines = h->cosines, *restrict sines = h->sines;
    number pivot = column[0];
    real square = below * below + real_dot(pivot, pivot);
    _Pragma("unroll 4") for (uint i = 0; i < j; i++) {
        number next = column[i + 1], cosine = cosines[i], inverse = conjugated(cosine);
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
        h->rotated[j] = conjugated(pivot) / diagonal * residual;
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

// Takes the norm of basis vector number `count` from its partial sums. That begins a cycle, or ends a step. `columns`
// counts the steps that x is to take.
kernel void gmres_rotate(global number* small, global uint* restrict columns, global const real2* restrict partial_sums,
                         uint parts, uint count, uint restart, real unit, global Scalars* restrict all_scalars,
                         local real2* scratch) {
    real square = add_partial_sums(partial_sums + RHS * parts, parts, scratch).s0, norm = sqrt(square);
    if (get_local_id(0) == 0 && !all_scalars[RHS].stop) {
        DECLARE_HESSENBERG(h);
        Scalars scalars = all_scalars[RHS];
        if (count < restart) h.norms[count] = from_real(norm);
        if (count > 0) {
            global number* column = h.triangle + (size_t)(count - 1) * restart;
            columns[RHS] += rotate_column(&h, column, count - 1, norm / unit, &scalars);
        } else {
            columns[RHS] = 0, h.rotated[0] = from_real(norm), *h.largest = 0;
            if (scalars.restarts) record_residual(&scalars, square);
            stop_if(&scalars, !isfinite(square), NOT_FINITE);
            stop_if(&scalars, square == 0, NEEDS_CHECK);
            stop_if_stalled(&scalars);
        }
        all_scalars[RHS] = scalars;
    }
}

// Solves the first `count` rows of the triangle for y, which holds the right-hand side. Returns the 1-norm.
INLINE real substitute_back(global number* restrict y, global const number* restrict triangle, uint count,
                            size_t restart) {
    real size = 0;
    for (uint i = count; i-- > 0;) {
        number sum = y[i];
        _Pragma("unroll 4") for (uint k = i + 1; k < count; k++) sum -= times(triangle[k * restart + i], y[k]);
        y[i] = sum = sum / real_part(triangle[i * restart + i]);
        size += magnitude(sum);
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
    real guard = fmin(scalars[RHS].guard, 1 / EPSILON);
    for (real residual = magnitude(h.rotated[count]); used > 0; used--) {
        for (uint i = 0; i < used; i++) y[i] = from_real((real)(i == used - 1));
        real condition = substitute_back(y, h.triangle, used, restart) * real_part(*h.largest);
        real gain = magnitude(h.rotated[used - 1]);
        residual = hypot(residual, gain);
        if (condition <= 1000 + guard * (gain / residual)) break;
    }
    for (uint i = 0; i < count; i++) y[i] = i < used ? h.rotated[i] : (number)0;
    substitute_back(y, h.triangle, used, restart);
    for (uint i = 0; i < used; i++) y[i] /= real_part(h.norms[i]);
}
