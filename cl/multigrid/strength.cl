// The strength of connection. An entry's weight is -a_ij b_j for the near-null vector b, turned so that a_ii b_i is
// positive. As in Ruge and Stüben (1987), it is strong if it is at least `threshold` times its row's greatest weight.
// The result is a directed graph, in the form of a pattern: a row has its strong entries and its diagonal, or nothing.
//
// With several near-null vectors, `near_null` is null. The matrix then has one row for each node, and its entries are
// the squares of the weights.

// A row whose other entries add up to less than this share of its diagonal is left to the smoother.
#define DOMINATED REAL(0.1)
// Only this many of a row's entries are strong, since a hub would fill the prolongation in.
#define MOST_STRONG 64

typedef struct {
    real threshold;
    real without_negatives;  // the threshold of a row with no sizeable negative weight
    real least;  // of |a_ij| / sqrt(a_ii a_jj)
} Thresholds;

// Entries between unknowns with different `labels`, unless those are null, have no weight.
#define STRENGTH_PARAMETERS                                                                             \
    CSR_PARAMETERS, global const number *restrict near_null, global const number *restrict weights,     \
        global const real *restrict roots, global const uint *restrict labels, Thresholds thresholds, uint rows
#define STRENGTH offsets, columns, values, near_null, weights, roots, labels, thresholds, rows

INLINE number turn_of(STRENGTH_PARAMETERS, uint row) {
    return near_null ? -times(conjugate_phase(near_null[row]), conjugate(conjugate_phase(weights[row]))) : (number)0;
}

INLINE real weight_of(STRENGTH_PARAMETERS, uint row, number turn, uint k) {
    uint column = columns[k];
    real weight = near_null ? real_part(times(turn, times(values[k], near_null[column]))) : sqrt(real_part(values[k]));
    if (thresholds.least > 0) {
        if ((near_null ? modulus(values[k]) * roots[row] * roots[column] : weight) <= thresholds.least) return 0;
    }
    return column == row || (labels && labels[column] != labels[row]) ? 0 : weight;
}

// A row's greatest weight, or 0 if its other entries add up to at most `dominated` times its diagonal, and its
// threshold. Where the near-null vector changes its sign, as on a plate's slopes, the weights tell little.
INLINE real2 measure_row(STRENGTH_PARAMETERS, uint row, number turn, real dominated) {
    real greatest = 0, lowest = 0, own = 0, whole = 0;
    bool changes_sign = false;
    FOR_ROW(k, offsets, row) {
        real weight = weight_of(STRENGTH, row, turn, k);
        real size = l1_norm(values[k]) * (near_null ? l1_norm(near_null[columns[k]]) : 1);
        greatest = weight > greatest ? weight : greatest, lowest = weight < lowest ? weight : lowest;
        own = columns[k] == row ? size : own, whole += size;
        if (near_null) changes_sign |= real_dot(near_null[row], near_null[columns[k]]) < 0;
    }
    real threshold = -10 * lowest > greatest ? thresholds.threshold : thresholds.without_negatives;
    return (real2)(own > 0 && (!near_null || whole - own > dominated * own) ? greatest : 0,
                   threshold * (changes_sign ? REAL(0.003) : 1));
}

kernel void count_strong(global uint* restrict lengths, global real2* restrict measures, STRENGTH_PARAMETERS) {
    FOR_EACH_INDEX(row, rows) {
        number turn = turn_of(STRENGTH, row);
        real2 own = measures[row] = measure_row(STRENGTH, row, turn, DOMINATED);
        uint count = 0;
        FOR_ROW(k, offsets, row) {
            if (!(own.x > 0) || count == MOST_STRONG) break;
            count += weight_of(STRENGTH, row, turn, k) / own.x >= own.y;
        }
        lengths[row] = count + (count > 0);
    }
}

// `strengths` gets each entry's weight over its row's greatest.
kernel void list_strong(global uint* restrict graph_columns, global float* restrict strengths,
                        global const uint* restrict graph_offsets, global const real2* restrict measures,
                        STRENGTH_PARAMETERS) {
    FOR_EACH_INDEX(row, rows) {
        number turn = turn_of(STRENGTH, row);
        uint place = graph_offsets[row], end = graph_offsets[row + 1];
        FOR_ROW(k, offsets, row) {
            if (place == end) break;
            real strength = weight_of(STRENGTH, row, turn, k) / measures[row].x;
            graph_columns[place] = columns[k], strengths[place] = strength;
            // One place is kept for the diagonal. Should rounding differ from count_strong, the last entries fill up.
            bool fits = end - place > (columns[k] < row);
            place += columns[k] == row || (strength >= measures[row].y && fits) || k_end - k == end - place;
        }
    }
}

// Compares the graph of earlier values with the present ones. The counters are the rows in which a strong entry has
// become far weaker or a weak one about the strongest, and the rows that were left to the smoother and no longer can
// be.
kernel void count_misfits(global uint* counters, PATTERN(graph), STRENGTH_PARAMETERS) {
    uint changed = 0, freed = 0;
    FOR_EACH_INDEX(row, rows) {
        number turn = turn_of(STRENGTH, row);
        uint place = graph_offsets[row], end = graph_offsets[row + 1];
        bool was_empty = place == end, was_full = end - place > MOST_STRONG, has_changed = false;
        real2 own = measure_row(STRENGTH, row, turn, was_empty ? 3 * DOMINATED : DOMINATED);
        if (!(own.x > 0)) continue;
        FOR_ROW(k, offsets, row) {
            bool was_strong = place < end && graph_columns[place] == columns[k];
            real strength = weight_of(STRENGTH, row, turn, k) / own.x;
            if (was_strong) has_changed |= columns[k] != row && strength < own.y / 8;
            else has_changed |= !was_full && strength > REAL(0.9);
            place += was_strong;
        }
        changed += has_changed, freed += was_empty;
    }
    add_to(counters, changed), add_to(counters + 1, freed);
}

// |a_ij|^2 / (a_ii a_jj), which add up to the entries of the matrix of nodes.
kernel void square_couplings(global number* restrict squares, CSR_PARAMETERS, global const real* restrict roots,
                             uint rows) {
    FOR_EACH_ENTRY(row, k, offsets, rows) {
        number value = roots[row] * values[k] * roots[columns[k]];
        squares[k] = from_real(real_dot(value, value));
    }
}
