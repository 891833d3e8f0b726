// The vector kernels of flexible restarted GMRES (Saad and Schultz, 1986; Saad, 1993), preconditioned on the right.
// Step j reads the whole basis once, and its newest vectors again:
//
//     q = A z, where z = M v_j                                  multiply, in product.cl
//     v_i . q and v_i . v_j for all i <= j                      gmres_project
//     the last step's rotation, and the coefficients h          gmres_column, in hessenberg.cl
//     v_(j+1) = q - sum of the h_i v_i that matter, its norm    gmres_orthogonalise
//
// A basis vector's norm is known only after the kernel that makes it, so it is stored as it is, times `unit`. Each
// right-hand side has `restart` of them, `stride` reals apart. One that has stopped gets a length of 0. vectors.h has
// the layout of the other vectors.
//
// Defines:
//   CHUNK      the most basis vectors that one work-group projects on
//   IS_NVIDIA  1 if inline PTX is available, else 0

#define FIRST_OF_BASIS (RHS * restart * (size_t)stride)

// Begins a cycle: origin = x, and v_0 = scale * exact, where `exact` is b - A x, with the partial sums of its norm.
kernel void gmres_start(global real* restrict basis, global real* restrict origin, global const real* restrict x,
                        global const real* restrict exact, global real2* restrict partial_sums,
                        PRECONDITIONER_PARAMETERS, uint restart, uint stride, global const Scalars* restrict scalars,
                        uint length, local real2* scratch) {
    basis += FIRST_OF_BASIS, origin += FIRST, x += FIRST, exact += FIRST, input += FIRST;
    if (scalars[RHS].stop) length = 0;
    real scale = scalars[RHS].scale;
    lanes square = 0;
    SIMD_LOOP(
        lanes residual = scale * LOAD(exact);
        lanes next = PRECONDITIONED(residual);
        square += residual * residual;
        STORE(origin, LOAD(x));
        STORE(basis, residual);
        STORE(input, next);
    )
    store_partial_sum(partial_sums + FIRST_SUM, (real2)(sum_lanes(square), 0), scratch);
}

// A non-temporal load, which leaves the cache to the vectors that the next kernels read. That saves an H100 3%.
INLINE lanes load_once(global const real* array, size_t first, uint count) {
#if IS_NVIDIA && WIDTH * REAL_BITS == 128
    if (count == WIDTH) {
        ulong low, high;
        asm("ld.global.cs.v2.b64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"((ulong)(array + first)));
        return PASTE(as_, lanes)((ulong2)(low, high));
    }
#endif
    return LOAD(array);
}

// A vector past the chunk's `size` reads the last one again, so that no branch separates the loads.
INLINE void project_lanes(Dot* on_q, Dot* on_last, Terms* square, global const real* chunk, uint size, size_t stride,
                          global const real* q, global const real* last, size_t first, uint count) {
    lanes own_q = LOAD(q), own_last = LOAD(last), values[CHUNK];
    *square += as_terms(own_q * own_q);
    UNROLL for (uint i = 0; i < CHUNK; i++) values[i] = load_once(chunk + min(i, size - 1) * stride, first, count);
    UNROLL for (uint i = 0; i < CHUNK; i++) {
        add_terms(on_q + i, values[i], own_q);
        add_terms(on_last + i, values[i], own_last);
    }
}

// The partial sums of the first `vectors` basis vectors' inner products with q and with the last of them. Neighbouring
// work-groups take different `chunks` of the basis in the same rows, so that those two come from the cache.
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
kernel void gmres_project(global real2* restrict partial_sums, global const real* restrict basis,
                          global const real* restrict q, uint vectors, uint chunks, uint restart, uint stride,
                          global const Scalars* restrict scalars, uint length, local real2* scratch) {
    uint chunk = get_group_id(0) % chunks, part = get_group_id(0) / chunks, parts = get_num_groups(0) / chunks;
    uint begin = chunk * vectors / chunks, size = (chunk + 1) * vectors / chunks - begin;
    basis += FIRST_OF_BASIS, q += FIRST;
    global const real *own = basis + begin * (size_t)stride, *last = basis + (vectors - 1) * (size_t)stride;
    if (scalars[RHS].stop) length = 0;
    Dot on_q[CHUNK], on_last[CHUNK];
    UNROLL for (uint i = 0; i < CHUNK; i++) on_q[i].re = on_q[i].im = on_last[i].re = on_last[i].im = 0;
    Terms square = 0;
    uint whole = length / WIDTH;
#if GROUP_SIZE == 1
    uint from = (ulong)whole * part / parts, to = (ulong)whole * (part + 1) / parts, every = 1;
#else
    uint from = part * GROUP_SIZE + get_local_id(0), to = whole, every = parts * GROUP_SIZE;
#endif
    for (uint i = from; i < to; i += every) {
        project_lanes(on_q, on_last, &square, own, size, stride, q, last, (size_t)i * WIDTH, WIDTH);
    }
    if (part == 0 && get_local_id(0) == 0 && length % WIDTH != 0) {
        project_lanes(on_q, on_last, &square, own, size, stride, q, last, whole * WIDTH, length % WIDTH);
    }

    real2 pairs[CHUNK * PAIRS];
    UNROLL for (uint i = 0; i < CHUNK; i++) {
        // The last vector's product with itself is known, so q . q takes its place.
        real2 of_q = sum_dot(on_q + i), of_last = sum_dot(on_last + i);
        if (begin + i == vectors - 1) of_last = (real2)(sum_terms(square), 0);
        pairs[i * PAIRS + COMPLEX] = of_last;
        pairs[i * PAIRS] = COMPLEX ? of_q : (real2)(of_q.s0, of_last.s0);
    }
    partial_sums += (RHS * vectors + begin) * PAIRS * parts + part;
    // POCL is slow to compile many barriers, so this loop stays rolled. Shifting the pairs keeps them in registers.
    _Pragma("unroll 1") for (uint i = 0; i < size * PAIRS; i++) {
        real2 sum = group_reduce(pairs[0], scratch, false);
        if (get_local_id(0) == 0) partial_sums[i * parts] = sum;
        UNROLL for (uint k = 1; k < CHUNK * PAIRS; k++) pairs[k - 1] = pairs[k];
    }
}

// `sum` plus a linear combination of basis vectors, with four loads in flight.
INLINE lanes combine(lanes sum, global const real* basis, size_t stride, global const number* factors, uint vectors,
                     size_t first, uint count) {
    _Pragma("unroll 1") for (uint batch = 0; batch < vectors; batch += 4) {
        lanes values[4];
        UNROLL for (uint i = 0; i < 4; i++) values[i] = LOAD(basis + min(batch + i, vectors - 1) * stride);
        UNROLL for (uint i = 0; i < 4; i++) {
            number factor = factors[min(batch + i, vectors - 1)];
            sum += scaled(batch + i < vectors ? factor : (number)0, values[i]);
        }
    }
    return sum;
}

// Makes basis vector number `vectors`, of which a cycle's last step needs only the norm. Unless z is null, it is kept
// among the `directions`, since the preconditioner may differ from step to step.
kernel void gmres_orthogonalise(global real* basis, global real* restrict directions, global const real* restrict q,
                                global const real* restrict z, global number* restrict small,
                                global real2* restrict partial_sums, PRECONDITIONER_PARAMETERS, uint vectors,
                                uint restart, uint stride, real unit, global const Scalars* restrict scalars,
                                uint length, local real2* scratch) {
    DECLARE_HESSENBERG(h);
    size_t start = FIRST, kept = FIRST_OF_BASIS + (vectors - 1) * (size_t)stride;
    basis += FIRST_OF_BASIS, q += start, input += start;
    if (scalars[RHS].stop) length = 0;
    real of_q = unit / real_part(h.norms[vectors - 1]);
    uint skipped = length ? (uint)real_part(*h.first) : 0;
    global const real* newest = basis + skipped * (size_t)stride;
    lanes square = 0;
    // A GPU goes backwards, since the last rows that gmres_project read are still in its cache.
    BACKWARD_SIMD_LOOP(
        lanes next = combine(of_q * LOAD(q), newest, stride, h.factors + skipped, vectors - skipped, first, count);
        square += next * next;
        if (z) STORE(directions + kept, LOAD(z + start));
        if (vectors < restart) {
            STORE(input, PRECONDITIONED(next));
            STORE(basis + vectors * (size_t)stride, next);
        }
    )
    store_partial_sum(partial_sums + FIRST_SUM, (real2)(sum_lanes(square), 0), scratch);
}

// x = origin + the step that gmres_solve found. `basis` holds the kept directions, or the basis vectors if the
// preconditioner is Jacobi or none.
kernel void gmres_update_solution(global real* restrict x, global const real* restrict origin,
                                  global const real* restrict basis, global number* restrict small,
                                  global const uint* restrict columns, global const real* restrict inverse, real factor,
                                  uint restart, uint stride, global const Scalars* restrict scalars, uint length) {
    DECLARE_HESSENBERG(h);
    x += FIRST, origin += FIRST, basis += FIRST_OF_BASIS;
    uint vectors = columns[RHS];
    if (vectors == 0) length = 0;
    real unscale = 1 / scalars[RHS].scale;
    SIMD_LOOP(
        lanes move = combine((lanes)0, basis, stride, h.factors, vectors, first, count);
        lanes start = LOAD(origin);
        lanes moved = start + unscale * PRECONDITIONED(move);
        // Where the step cancels x, all that is left is the step's own rounding.
        STORE(x, fabs(moved) < 16 * EPSILON * fabs(start) ? (lanes)0 : moved);
    )
}
