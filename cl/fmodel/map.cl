// Expands map coefficients by symmetry into the half spectrum of a real grid, which starts as zeros.

// The density is the sum of F exp(-2 pi i h . x) / V, so the inverse transform needs F's conjugate. An operation is the
// rows of (R | t). No two reflections are equivalent, so each place is written by one work-item.
kernel void expand_coefficients(global real2* restrict spectrum, global const real2* restrict coefficients,
                                global const Reflection* restrict reflections, uint count,
                                global const real4* restrict operations, uint operation_count, Size size,
                                real inverse_volume) {
    FOR_EACH_INDEX(i, count) {
        Reflection own = reflections[i];
        real2 f = inverse_volume * coefficients[own.number];
        for (uint k = 0; k < 3 * operation_count; k += 3) {
            // (h R, h . t), where F(h R) = F(h) exp(-2 pi i h . t).
            real4 mate = 0;
            UNROLL for (int row = 0; row < 3; row++) mate += own.index[row] * operations[k + row];
            int3 hkl = convert_int3_rte(mate.xyz);
            real cosine = cospi(2 * mate.w), sine = sinpi(2 * mate.w);
            real2 value = (real2)(f.x * cosine + f.y * sine, f.y * cosine - f.x * sine);
            if (hkl.z >= 0) spectrum[place_of(hkl, points_of(size))] = (real2)(value.x, -value.y);
            if (hkl.z <= 0) spectrum[place_of(-hkl, points_of(size))] = value;
        }
    }
}
