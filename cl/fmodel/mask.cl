// The bulk-solvent mask (Jiang and Brünger, 1994), and its structure factors.
//
// The points near atoms are first marked in `bits`. A row runs along c, has `words` words, and repeats `halo` points at
// either end, so that shrinking needs no wrapping along it.

typedef struct {
    real metric[6];  // Å^2 for steps on the grid, in the order 11, 22, 33, 12, 13, 23
    real reach[2];   // the steps along a and along b that a sphere of 1 Å spans from its centre
    real probe;
    real point_volume;
    Size size;
    int halo;
    int words;
    int padding;
} Grid;

// Marks the points from `first` to `last` that lie in a row of this `length`.
INLINE void mark_run(global uint* row, int first, int last, int length) {
    first = max(first, 0), last = min(last, length - 1);
    for (int word = first >> 5; first <= last; word++, first = 32 * word) {
        atomic_or(row + word, UINT_MAX << (first & 31) & UINT_MAX >> (31 - min(last - 32 * word, 31)));
    }
}

// `radii` is in the caller's order, and 0 for an atom that is left out. An operation is the rows of (R | t).
kernel void mark_atoms(global uint* bits, global const Atom* restrict atoms, global const real* restrict radii,
                       global const real4* restrict operations, uint atom_count, uint operation_count, Grid grid) {
    int3 n = points_of(grid.size);
    const real* g = grid.metric;
    FOR_EACH_INDEX(image, atom_count * operation_count) {
        global const Atom* atom = atoms + (uint)image % atom_count;
        real radius = radii[atom->number], centre[3];
        real4 site = (real4)(atom->site[0], atom->site[1], atom->site[2], 1);
        if (radius == 0 || atom->occupancy == 0 || !all(isfinite(site))) continue;
        for (int i = 0; i < 3; i++) {
            real x = dot(operations[(uint)image / atom_count * 3 + i], site);
            centre[i] = clamp(x - floor(x), REAL(0.0), REAL(1.0)) * grid.size.points[i];
        }
        radius += grid.probe;
        real along_a = radius * grid.reach[0], along_b = radius * grid.reach[1], inverse = 1 / g[2];
        int first_j = ceil(centre[1] - along_b), last_j = floor(centre[1] + along_b);
        for (int i = ceil(centre[0] - along_a); i <= centre[0] + along_a; i++) {
            size_t plane = (size_t)wrapped(i, n.x) * n.y;
            for (int j = first_j; j <= last_j; j++) {
                // The row meets the sphere where a quadratic in the third coordinate is negative.
                real u = i - centre[0], v = j - centre[1], shift = (g[4] * u + g[5] * v) * inverse;
                real across = (g[0] * u + 2 * g[3] * v) * u + g[1] * v * v;
                real square = shift * shift + (radius * radius - across) * inverse;
                if (square < 0) continue;
                real middle = centre[2] - shift + grid.halo, span = sqrt(square);
                int first = ceil(middle - span), last = floor(middle + span), length = n.z + 2 * grid.halo;
                for (; last >= n.z; first -= n.z) last -= n.z;
                for (; first < length; first += n.z, last += n.z) {
                    mark_run(bits + (plane + wrapped(j, n.y)) * grid.words, first, last, length);
                }
            }
        }
    }
}

// A point is solvent, and gets 1, if any point at one of the `offsets` from it is unmarked. Each work-item takes 32.
kernel void shrink_mask(global real* restrict mask, global const uint* restrict bits,
                        global const int* restrict offsets, uint offset_count, Grid grid) {
    int3 n = points_of(grid.size);
    uint words = (n.z + 31) / 32;
    FOR_EACH_INDEX(index, n.x * n.y * words) {
        uint row = (uint)index / words, first = ((uint)index - row * words) * 32, solvent = 0;
        int i = row / n.y, j = row - i * n.y;
        for (uint k = 0; k < offset_count; k++) {
            int3 offset = vload3(k, offsets);
            uint start = first + grid.halo + offset.z;
            size_t other = (size_t)wrapped(i + offset.x, n.x) * n.y + wrapped(j + offset.y, n.y);
            global const uint* pair = bits + other * grid.words + start / 32;
            solvent |= ~(uint)(upsample(pair[1], pair[0]) >> start % 32);
        }
        global real* target = mask + (size_t)row * n.z + first;
        uint k = 0, count = min(32u, n.z - first);
        for (; k + 4 <= count; k += 4) {
            vstore4(PASTE(convert_, real4)((uint4)(solvent >> k) >> (uint4)(0, 1, 2, 3) & 1), 0, target + k);
        }
        for (; k < count; k++) target[k] = solvent >> k & 1;
    }
}

// `spectrum` is the mask's forward transform, whose sign is the opposite of a structure factor's.
kernel void gather_mask_factors(global real2* restrict f_mask, global const real2* restrict spectrum,
                                global const Reflection* restrict reflections, uint count, Grid grid) {
    FOR_EACH_INDEX(i, count) {
        Reflection own = reflections[i];
        int3 hkl = index_of(own);
        real2 f = 0;
        if (own.flags & HAS_MASK) f = spectrum[place_of(hkl.z < 0 ? -hkl : hkl, points_of(grid.size))];
        f_mask[own.number] = grid.point_volume * (real2)(f.x, hkl.z < 0 ? f.y : -f.y);
    }
}
