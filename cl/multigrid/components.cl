// Finds the components of a system such as elasticity, which has several unknowns at each node. A constant in one
// component exerts no force in another, so a row's entries in each other component add up to 0. In a scalar problem
// they do not, however its unknowns are divided, though with one strong direction they come close.

#define MOST_COMPONENTS 6
// A longer row is no mesh's, and would keep the device waiting.
#define LONGEST_TESTED 1024

// The components alternate if `stretch` is 1. Otherwise each has that many consecutive unknowns.
typedef struct {
    ulong first_row;  // of this rank
    ulong stretch;
    ulong count;
} Components;

// `order` gives the caller's number of each unknown, unless it is null.
INLINE uint component_of(Components components, global const uint* order, uint index) {
    return (components.first_row + (order ? order[index] : index)) / components.stretch % components.count;
}

// Looks at every `stride`-th row. The counters are the rows that have entries beside the diagonal, and those whose
// entries in other components are substantial but cancel.
kernel void test_components(global uint* counters, CSR_PARAMETERS, global const uint* restrict order, uint rows,
                            uint stride, Components components) {
    uint coupled = 0, cancelling = 0;
    FOR_EACH_INDEX(i, rows / stride) {
        uint row = i * stride + scramble(i) % stride, own = component_of(components, order, row);
        if (offsets[row + 1] - offsets[row] > LONGEST_TESTED) continue;
        number sums[MOST_COMPONENTS] = {0};
        real diagonal = 0, rest = 0, across = 0, net = 0;
        FOR_ROW(k, offsets, row) {
            if (columns[k] >= rows) continue;
            uint other = component_of(components, order, columns[k]);
            if (columns[k] == row) diagonal = l1_norm(values[k]);
            else rest += l1_norm(values[k]);
            if (other != own) sums[other] += values[k], across += l1_norm(values[k]);
        }
        for (uint other = 0; other < MOST_COMPONENTS; other++) net += l1_norm(sums[other]);
        coupled += 100 * rest > diagonal, cancelling += 20 * across > diagonal && 200 * net < across;
    }
    add_to(counters, coupled), add_to(counters + 1, cancelling);
}

kernel void label_components(global uint* restrict labels, global const uint* restrict order, uint rows,
                             Components components) {
    FOR_EACH_INDEX(row, rows) labels[row] = component_of(components, order, row);
}
