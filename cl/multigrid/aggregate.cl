// Groups the nodes of a strength graph into aggregates around a maximal independent set at distance 2 (Bell, Dalton and
// Olson, 2012), with a second such set among the nodes that are left (Kelley and Rajamanickam, 2022).
//
// A node's state is OUT, ROOT, or a priority while it is undecided. Priorities are distinct, and a fixed function of
// the node and the round, so every run gives the same aggregates. `owners` has the root of each node's aggregate, or
// NONE. Columns from `nodes` on belong to other ranks, and are ignored.

#define OUT 0
#define ROOT UINT_MAX
#define PRIORITY(node, round) (scramble(((node) + (round) * 0x3c6ef372u) & INT_MAX) + 1)
#define FOR_NEIGHBOURS(k, node) FOR_ROW(k, graph_offsets, node) if (graph_columns[k] < nodes)

// Along a chain, smoothing makes aggregates of exactly three into linear interpolation, which halves the iterations of
// those of three to five that random roots give. So where a chain is numbered at a constant stride, every third node
// goes first.
INLINE bool goes_first(global const uint* columns, uint length, uint node) {
    if (length != 3 || columns[0] >= node || columns[0] + columns[2] != 2 * node) return false;
    return node / (node - columns[0]) % 3 == 1;
}

// On a plane grid, roots in a regular pattern save a third of the iterations too. For such a root this gives its
// point on the next level's grid, and for other nodes NONE. Coarse levels have the `points` of their nodes. On the
// finest those are null, and a stencil of 5, 7 or 9 entries tells the grid's width.
#define POINT(x, y) ((x) & 0xffff | (y) << 16)
INLINE uint coarse_point(global const uint* points, global const uint* columns, uint length, uint node) {
    uint x, y, middle = length / 2, last = length - 1;
    if (points) {
        if (points[node] == NONE) return NONE;
        x = points[node] & 0xffff, y = points[node] >> 16;
    } else {
        if (length < 5 || length > 9 || columns[middle + 1] != node + 1) return NONE;
        bool has_one_next_row = columns[last] - columns[middle + 2] == last - middle - 2;
        if (!has_one_next_row || columns[0] + columns[last] != 2 * node) return NONE;
        uint width = columns[last - length / 9] - node;
        x = node % width, y = node / width;
        if (length == 5) {
            // These roots lie like bricks, and the next level's nine-point stencil runs along their diagonals.
            uint row = y / 2, column = x / 3 * 2 + 1 - row % 2;
            return y % 2 == 0 && (x + row % 2) % 3 == 1 ? POINT((row + column) / 2, (row - column + 0x8000) / 2) : NONE;
        }
    }
    return x % 3 == 1 && y % 3 == 1 ? POINT(x / 3, y / 3) : NONE;
}

// `owners` is null for the first set. For the second, only the nodes without an owner take part, and one can become a
// root only if at least two, and three quarters, of its neighbours are among them.
kernel void start_roots(global uint* restrict states, global uint* restrict nearby, global const uint* restrict owners,
                        global const uint* restrict points, PATTERN(graph), uint nodes) {
    FOR_EACH_INDEX(node, nodes) {
        uint length = graph_offsets[node + 1] - graph_offsets[node], left = 0;
        bool takes_part = length > 0 && (!owners || owners[node] == NONE);
        if (takes_part && owners) FOR_NEIGHBOURS(k, node) left += owners[graph_columns[k]] == NONE;
        bool may_be_root = takes_part && (!owners || (left > 2 && 4 * (left - 1) >= 3 * (length - 1)));
        global const uint* columns = graph_columns + graph_offsets[node];
        bool is_first =
            may_be_root && (goes_first(columns, length, node) || coarse_point(points, columns, length, node) != NONE);
        states[node] = is_first ? ROOT - 1 - node : may_be_root ? PRIORITY((uint)node, 0) : OUT;
        nearby[node] = takes_part;
    }
}

// One work-item takes the nodes in order, and each becomes a root unless there is one within distance 2. That is less
// work than rounds, and on a grid the aggregates come out regular, which saves up to a quarter of the iterations.
// `nearby` becomes ROOT once a root is known within distance 1.
kernel void choose_roots(global uint* restrict states, global uint* restrict nearby, PATTERN(graph), uint nodes) {
    for (uint node = 0; node < nodes; node++) {
        if (states[node] == OUT) continue;
        bool is_near = false;
        FOR_NEIGHBOURS(k, node) is_near |= nearby[graph_columns[k]] == ROOT;
        // The graph is directed, so a root may be near without having marked anything.
        if (!is_near) FOR_NEIGHBOURS(k, node) {
            uint other = graph_columns[k];
            if (nearby[other] != OUT) FOR_NEIGHBOURS(l, other) is_near |= states[graph_columns[l]] == ROOT;
        }
        states[node] = is_near ? OUT : ROOT;
        if (!is_near) FOR_NEIGHBOURS(k, node) {
            uint other = graph_columns[k];
            bool is_mutual = find_entry(graph_offsets, graph_columns, other, node) != NONE;
            if (is_mutual && nearby[other] != OUT) nearby[other] = ROOT;
        }
    }
}

// `nearby` gets the greatest state within distance 1. Once that is OUT or ROOT, it stays so.
kernel void spread_states(global uint* restrict nearby, global const uint* restrict states, PATTERN(graph),
                          uint nodes) {
    FOR_EACH_INDEX(node, nodes) {
        if (nearby[node] == OUT || nearby[node] == ROOT) continue;
        uint greatest = states[node];
        FOR_NEIGHBOURS(k, node) greatest = max(greatest, states[graph_columns[k]]);
        nearby[node] = greatest;
    }
}

// A node becomes a root if it has the greatest state within distance 2, and drops out if a root has. The counter is the
// nodes that stay undecided.
kernel void decide_roots(global uint* counters, global uint* restrict states, global const uint* restrict nearby,
                         PATTERN(graph), uint nodes, uint round) {
    uint undecided = 0;
    FOR_EACH_INDEX(node, nodes) {
        uint state = states[node], greatest = nearby[node];
        if (state == OUT || state == ROOT) continue;
        if (greatest != ROOT) FOR_NEIGHBOURS(k, node) greatest = max(greatest, nearby[graph_columns[k]]);
        states[node] = greatest == ROOT ? OUT : greatest == state ? ROOT : PRIORITY((uint)node, round);
        undecided += greatest != ROOT && greatest != state;
    }
    add_to(counters, undecided);
}

// Each node without an owner joins its strongest neighbour: among the roots of `states`, or, if that is null, among the
// nodes that have an owner. `owners` is null at first. Unless `has_members` is null, a root without members joins an
// aggregate with some, since smoothing would cancel a coarse unknown of its own.
kernel void join_aggregates(global uint* restrict joined, global const uint* restrict owners,
                            global const uint* restrict states, global const uint* restrict has_members, PATTERN(graph),
                            global const float* restrict strengths, uint nodes) {
    FOR_EACH_INDEX(node, nodes) {
        uint owner = states && states[node] == ROOT ? node : owners ? owners[node] : NONE;
        float strongest = 0;
        if (owner == NONE || (has_members && owner == node && !has_members[node])) FOR_NEIGHBOURS(k, node) {
            uint other = graph_columns[k], offered = !states ? owners[other] : states[other] == ROOT ? other : NONE;
            if (has_members && offered != NONE && !has_members[offered]) continue;
            // Near ties go to the later neighbour, so that the aggregates on a grid all have one shape.
            float strength = strengths[k] * (1 + min(k - graph_offsets[node], 32u) * 0x1p-13f);
            if (offered != NONE && strength > strongest) owner = offered, strongest = strength;
        }
        joined[node] = owner;
    }
}

// In a directed graph, a root may find no members. `has_members` starts at 0.
kernel void mark_joined(global uint* has_members, global const uint* restrict owners, uint nodes) {
    FOR_EACH_INDEX(node, nodes) if (owners[node] != NONE && owners[node] != node) has_members[owners[node]] = 1;
}

// Marks the roots, and gives each row of an aggregate one entry of the tentative prolongation for each vector. A node
// has `node_size` rows.
kernel void count_members(global uint* restrict is_root, global uint* restrict lengths,
                          global const uint* restrict owners, uint rows, uint node_size, uint vectors) {
    FOR_EACH_INDEX(row, rows) {
        uint node = node_size == 1 ? row : (uint)row / node_size;
        lengths[row] = owners[node] == NONE ? 0 : vectors;
        if (row == node * node_size) is_root[node] = owners[node] == node;
    }
}

// `numbers` has each root's aggregate, which takes over the root's label unless `labels` is null.
kernel void list_members(global uint* restrict columns, global uint* restrict coarse_labels,
                         global const uint* restrict offsets, global const uint* restrict owners,
                         global const uint* restrict numbers, global const uint* restrict labels, uint rows,
                         uint node_size, uint vectors) {
    FOR_EACH_INDEX(row, rows) {
        uint owner = owners[node_size == 1 ? row : (uint)row / node_size];
        FOR_ROW(k, offsets, row) columns[k] = numbers[owner] * vectors + k - offsets[row];
        if (labels && owner == row) coarse_labels[numbers[owner]] = labels[row];
    }
}

// `numbers` has each root's aggregate.
kernel void list_points(global uint* restrict coarse_points, global const uint* restrict points,
                        global const uint* restrict owners, global const uint* restrict numbers, PATTERN(graph),
                        uint nodes) {
    FOR_EACH_INDEX(node, nodes) {
        if (owners[node] != node) continue;
        uint first = graph_offsets[node], length = graph_offsets[node + 1] - first;
        coarse_points[numbers[node]] = coarse_point(points, graph_columns + first, length, node);
    }
}
