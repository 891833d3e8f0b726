// Checks a square matrix for a solver, and derives what Jacobi needs from its diagonal.
//
// Defines:
//   COMPLEX     1 for complex numbers, else 0
//   GROUP_SIZE  work-items in a group; 1 on CPUs

// A work-item that reads a longer row keeps the whole device waiting.
#define LONGEST_SCREENED 16384

// The counters are the leading bits of the greatest magnitude, the complement of those of the least that is not 0, and
// whether any real part is positive, and negative.
kernel void extract_diagonal(global uint* counters, global number* restrict diagonal, CSR_PARAMETERS, uint rows) {
    uint greatest = 0, least = UINT_MAX, has_positive = 0, has_negative = 0;
    FOR_EACH_INDEX(row, rows) {
        uint k = find_entry(offsets, columns, row, row);
        number entry = diagonal[row] = k == NONE ? (number)0 : values[k];
        real size = modulus(entry);
        if (size > 0) greatest = max(greatest, leading_bits(size)), least = min(least, leading_bits(size));
        has_positive |= size > 0 && !signbit(real_part(entry)), has_negative |= size > 0 && signbit(real_part(entry));
    }
    raise_to(counters, greatest), raise_to(counters + 1, ~least);
    raise_to(counters + 2, has_positive), raise_to(counters + 3, has_negative);
}

INLINE bool is_identity_row(CSR_PARAMETERS, global const number* diagonal, uint row) {
    FOR_ROW(k, offsets, row) if (columns[k] != row && l1_norm(values[k]) != 0) return false;
    return l1_norm(diagonal[row]) != 0;
}

// The counters say whether an entry is not finite, and whether one differs from its mirror's conjugate by over
// `tolerance` times both of them and sqrt(a_ii a_jj). The columns of identity rows are exempt from that.
kernel void check_entries(global uint* counters, CSR_PARAMETERS, global const number* restrict diagonal, uint rows,
                          real tolerance) {
    uint is_not_finite = 0, is_asymmetric = 0;
    FOR_EACH_ENTRY(row, k, offsets, rows) {
        number value = values[k];
        real2 parts = (real2)(value);
        is_not_finite |= !isfinite(parts.s0) || !isfinite(parts.s1);
        if (is_asymmetric || (!COMPLEX && columns[k] == row)) continue;
        uint column = columns[k], other = find_entry(offsets, columns, column, row);
        number mirror = other == NONE ? (number)0 : conjugate(values[other]);
        real gap = l1_norm(value - mirror);
        if (gap == 0 || l1_norm(value) == 0) continue;
        real size = sqrt(fabs(real_part(diagonal[row]))) * sqrt(fabs(real_part(diagonal[column])));
        bool differs = !(isfinite(gap) && gap <= tolerance * fmax(fmax(l1_norm(value), l1_norm(mirror)), size));
        is_asymmetric = differs && !is_identity_row(offsets, columns, values, diagonal, column);
    }
    raise_to(counters, is_not_finite), raise_to(counters + 1, is_asymmetric);
}

// The counter says whether any row may hold a boundary condition or a constraint, which the host then decides. Such a
// row has a zero on the diagonal, or its diagonal is `dominance` times the rest, or it is `contrast` times both the
// diagonal of some neighbours and its entries in their columns.
kernel void screen_rows(global uint* counters, CSR_PARAMETERS, global const number* restrict diagonal, uint rows,
                        real dominance, real contrast) {
    uint is_found = 0;
    FOR_EACH_INDEX(row, rows) {
        is_found |= offsets[row + 1] - offsets[row] > LONGEST_SCREENED;
        if (is_found) break;
        real own = modulus(diagonal[row]), rest = 0, small = 0;
        FOR_ROW(k, offsets, row) {
            real size = columns[k] == row ? 0 : l1_norm(values[k]), other = modulus(diagonal[columns[k]]);
            rest += size;
            if (contrast * other <= own && size <= other) small += size;
        }
        is_found = own == 0 ? rest > 0 : dominance * rest <= own || (small > 0 && contrast * small <= own);
    }
    raise_to(counters, is_found);
}

// Jacobi's positive diagonal, once for each real of a vector, and its inverse with each entry's own phase unless that
// is null. A zero counts as `sign`.
kernel void prepare_jacobi(global number* restrict sizes, global number* restrict inverse,
                           global const number* restrict diagonal, uint rows, real sign) {
    FOR_EACH_INDEX(row, rows) {
        number entry = l1_norm(diagonal[row]) > 0 ? diagonal[row] : from_real(sign);
        sizes[row] = (number)modulus(entry);
        if (inverse) inverse[row] = conjugate_phase(entry) / modulus(entry);
    }
}
