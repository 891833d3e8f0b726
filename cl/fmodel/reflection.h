// The measured reflections, sorted from low to high resolution, and their division among work-groups.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs

enum { FREE = 1, CENTRIC = 2, HAS_MASK = 4 };

typedef struct {
    real index[3];
    real vector[3];  // Cartesian, of length 1 / d
    real amplitude;
    real weight;  // in the target; 0 in the free set
    real epsilon;
    real mean_intensity;  // of Fo^2 / epsilon at its resolution
    real in_shell;        // from 0 to 1, linear in 1 / d^2
    real among_bins;      // the place between the centres of the bins in which D and beta are estimated
    uint number;          // in the caller's list, which is the order of all other arrays
    uint flags;
} Reflection;

// Consecutive reflections of one shell. A work-group takes one, and stores its sums for the host to add.
typedef struct {
    uint first;
    uint end;
    uint shell;
} Chunk;

#define CHUNK_PARAMETERS global const Chunk *restrict chunks, global const Reflection *restrict reflections
#define FOR_CHUNK(i) \
    for (uint i = chunks[get_group_id(0)].first + get_local_id(0); i < chunks[get_group_id(0)].end; i += GROUP_SIZE)

// Adds each of an even `count` of values over the work-group.
#define STORE_SUMS(sums, values, count, scratch)                                                     \
    UNROLL for (int pair = 0; pair < (count) / 2; pair++) {                                          \
        real2 total = group_reduce((real2)(values[2 * pair], values[2 * pair + 1]), scratch, false); \
        if (get_local_id(0) == 0) vstore2(total, get_group_id(0) * ((count) / 2) + pair, sums);      \
    }

INLINE real modulus(real2 f) { return sqrt(f.x * f.x + f.y * f.y); }

// The index of a coordinate on a periodic axis of n points.
INLINE int wrapped(int i, int n) {
    if (i >= 0 && i < n) return i;
    i %= n;
    return i < 0 ? i + n : i;
}

// The place of a reflection with l >= 0 in the half spectrum of a real grid.
INLINE size_t place_of(int3 hkl, int3 size) {
    return ((size_t)wrapped(hkl.x, size.x) * size.y + wrapped(hkl.y, size.y)) * (size.z / 2 + 1) + hkl.z;
}

INLINE int3 index_of(Reflection own) { return (int3)(own.index[0], own.index[1], own.index[2]); }

typedef struct {
    int points[3];
} Size;

INLINE int3 points_of(Size size) { return (int3)(size.points[0], size.points[1], size.points[2]); }
