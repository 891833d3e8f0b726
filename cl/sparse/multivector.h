// Several vectors in one product. They are divided into sets of SET_SIZE, and a set shares one reading of the matrix.
// The second axis of a launch counts the sets. For vectors a, b, c, d in one set, the two layouts are
//
//     one after the other:  a0 a1 a2 ... b0 b1 b2 ... c0 c1 c2 ... d0 d1 d2 ...
//     interleaved:          a0 b0 c0 d0 a1 b1 c1 d1 a2 b2 c2 d2 ...
//
// Interleaved, all values that a matrix entry multiplies are fetched at once. The last set is then padded to full size.
//
// Defines:
//   VECTORS         vectors that one work-item computes
//   ITEMS_PER_ROW   neighbouring work-items that take the same row, each for VECTORS vectors of the set
//   IS_INTERLEAVED  1 if the product's input is interleaved, else 0
//   WIDTH           reals that a work-item loads at once from interleaved vectors

#define SET_SIZE (VECTORS * ITEMS_PER_ROW)
#define FIRST_OF_SET (SET_SIZE == 1 ? 0 : (uint)get_group_id(1) * SET_SIZE)
#define FIRST_VECTOR (FIRST_OF_SET + ITEM_IN_ROW * VECTORS)

// A loop over the vectors that contains barriers is not unrolled, since POCL takes minutes to compile many barriers.
// Indexing a private array by its counter would move the array from registers to memory, so SET_AT, real_at and
// number_at select the element with a bit mask. NVIDIA's compiler would turn a plain comparison back into an index.
#define FOR_VECTORS_ROLLED(v) _Pragma("unroll 1") for (uint v = 0; v < VECTORS; v++)
#define SET_AT(type, values, v, value)                   \
    UNROLL for (uint at = 0; at < VECTORS; at++) {       \
        type old = (values)[at];                         \
        (values)[at] = 1 << at & 1 << v ? (value) : old; \
    }
#define DEFINE_GETTER(type)                             \
    INLINE type type##_at(const type* values, uint v) { \
        type found = 0;                                 \
        UNROLL for (uint at = 0; at < VECTORS; at++) {  \
            type own = values[at];                      \
            found = 1 << at & 1 << v ? own : found;     \
        }                                               \
        return found;                                   \
    }
DEFINE_GETTER(real)
DEFINE_GETTER(number)

#if IS_INTERLEAVED
// Where this work-item's values begin in vectors of this length.
#define FIRST_VALUE(length) ((size_t)FIRST_OF_SET * (length) + ITEM_IN_ROW * VECTORS)
#define SIMD_COUNT (VECTORS * (1 + COMPLEX) / WIDTH)

// The values of a work-item's vectors at one index.
typedef union {
    lanes simd[SIMD_COUNT];
    number of[VECTORS];
} Interleaved;

INLINE Interleaved load_interleaved(global const number* values, size_t index) {
    global const real* at = (global const real*)(values + index * SET_SIZE);
    Interleaved column;
    UNROLL for (int i = 0; i < SIMD_COUNT; i++) column.simd[i] = load_aligned(at + i * WIDTH);
    return column;
}

INLINE void store_interleaved(const Interleaved* column, global number* values, size_t index) {
    global real* at = (global real*)(values + index * SET_SIZE);
    UNROLL for (int i = 0; i < SIMD_COUNT; i++) store_aligned(column->simd[i], at + i * WIDTH);
}

INLINE lanes times_simd(number value, lanes simd) {
#if COMPLEX
    lanes turned;
    turned.even = -simd.odd, turned.odd = simd.even;
    return value.s0 * simd + value.s1 * turned;
#else
    return value * simd;
#endif
}
#else
#define FIRST_VALUE(length) ((size_t)FIRST_VECTOR * (length))
#endif
