// The values of the tentative prolongation T, and of the matrix S that smooths it (Vaněk, Mandel and Brezina, 1996).
// Near-null vectors are stored row by row, with `vectors` values in each.

// A vector that Gram-Schmidt shrinks below this share of its norm depends on the earlier ones.
#define DEPENDENT (REAL_BITS == 64 ? REAL(1e-10) : REAL(1e-5))

// On each aggregate, the near-null vectors are Q R. Q goes into T, and R gives the next level's near-null vectors. A
// vector that depends on earlier ones gets zeros. `members` is T's transpose, whose entries lie at `sources` in T.
kernel void fit_near_null(global number* restrict tentative, global number* restrict coarse, PATTERN(members),
                          global const uint* restrict sources, global const number* restrict near_null, uint aggregates,
                          uint vectors) {
    FOR_EACH_INDEX(aggregate, aggregates) {
        uint first = aggregate * vectors;
        for (uint vector = 0; vector < vectors; vector++) {
#define FOR_MEMBERS FOR_ROW(k, members_offsets, first)
#define Q(column) tentative[sources[k] + (column)]
#define R(row) coarse[(first + (row)) * vectors + vector]
            // Scaling by the largest value keeps the squares in range.
            real unit = 0, before = 0, after = 0;
            FOR_MEMBERS unit = fmax(unit, l1_norm(near_null[members_columns[k] * vectors + vector]));
            FOR_MEMBERS {
                number value = near_null[members_columns[k] * vectors + vector];
                Q(vector) = value = unit > 0 ? value / unit : (number)0;
                before += real_dot(value, value);
            }
            for (uint row = 0; row < vectors; row++) R(row) = 0;
            // The second round removes what the first one's rounding left.
            for (uint step = 0; step < 2 * vector; step++) {
                uint earlier = step % vector;
                number overlap = 0;
                FOR_MEMBERS overlap += times(conjugate(Q(earlier)), Q(vector));
                FOR_MEMBERS Q(vector) -= times(overlap, Q(earlier));
                R(earlier) += unit * overlap;
            }
            if (vector == 0) after = before;
            else FOR_MEMBERS after += real_dot(Q(vector), Q(vector));
            real norm = after > DEPENDENT * DEPENDENT * before ? sqrt(after) : 0, inverse = norm > 0 ? 1 / norm : 0;
            FOR_MEMBERS Q(vector) *= inverse;
            R(vector) = from_real(unit * norm);
        }
    }
}

// S = I - step W F, on the pattern `graph`. F is A with its other entries added to the diagonal, so that F b = A b for
// the near-null vector b, unless that is null. Entries between different `labels` are dropped.
//
// W is `weights`. If `own_weights` is not null, it is that of l1-Jacobi for F instead, and is stored there.
kernel void filter_matrix(global number* restrict smoother, global number* restrict own_weights, PATTERN(graph),
                          CSR_PARAMETERS, global const number* restrict near_null, global const uint* restrict labels,
                          global const number* restrict weights, uint rows, real step) {
    FOR_EACH_INDEX(row, rows) {
        uint place = graph_offsets[row], end = graph_offsets[row + 1], middle = NONE;
        number lumped = 0, weight = weights[row];
        real strong = 0;
        if (place < end) FOR_ROW(k, offsets, row) {
            uint column = columns[k];
            number term = near_null ? times(values[k], near_null[column]) : (number)0;
            if (place < end && graph_columns[place] == column) {
                if (column == row) middle = place;
                else strong += l1_norm(term);
                smoother[place++] = values[k];
            } else if (!labels || labels[column] == labels[row]) {
                lumped += term;
            }
        }
        real size = near_null ? modulus(near_null[row]) : 0;
        if (middle != NONE && size > FLT_MIN) {
            smoother[middle] += times(lumped, conjugate_phase(near_null[row])) / size;
            real sum = modulus(smoother[middle]) + strong / size;
            if (own_weights && sum > 0) weight = conjugate(conjugate_phase(weight)) / sum;
        }
        if (own_weights) own_weights[row] = weight;
        FOR_ROW(k, graph_offsets, row) smoother[k] = from_real(k == middle) - step * times(weight, smoother[k]);
    }
}

// I - step F W = W^-1 S W, which smooths the restriction of a matrix that is not Hermitian (Sala and Tuminaro, 2008).
kernel void weigh_columns(global number* restrict weighed, CSR_PARAMETERS, global const number* restrict weights,
                          uint rows) {
    FOR_EACH_ENTRY(row, k, offsets, rows) {
        real size = modulus(weights[row]);
        number ratio = size > 0 ? times(weights[columns[k]], conjugate_phase(weights[row])) / size : (number)0;
        weighed[k] = times(ratio, values[k]);
    }
}

// The diagonal of the mass matrix R R^H, for the restriction R. It has a floor, since an empty row has no norm.
kernel void find_masses(global real* restrict masses, CSR_PARAMETERS, uint rows) {
    FOR_EACH_INDEX(row, rows) {
        real sum = 0;
        FOR_ROW(k, offsets, row) sum += real_dot(values[k], values[k]);
        masses[row] = fmax(sum, REAL(1e-4));
    }
}
