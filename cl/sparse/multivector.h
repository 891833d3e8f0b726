// Sets of vectors that share one reading of the matrix. The second axis of a launch counts the sets. ABREAST
// neighbouring work-items take the same rows, and each takes VECTORS of the set.
//
// Vectors lie one after the other, or are interleaved: then a set's values at one index lie side by side, and a product
// fetches them at once. The last set is padded. Defines: VECTORS, ABREAST, IS_INTERLEAVED, WIDTH.

#define TOGETHER (VECTORS * ABREAST)
#define FIRST_OF_SET (TOGETHER == 1 ? 0 : (uint)get_group_id(1) * TOGETHER)
#define FIRST_VECTOR (FIRST_OF_SET + SIDE * VECTORS)

// A loop with barriers stays rolled, since POCL takes minutes to compile many. Then values in registers are reached by
// masks: NVIDIA's compiler turns a comparison back into an index, and moves the values to memory.
#define FOR_VECTORS_IN_TURN(v) _Pragma("unroll 1") for (uint v = 0; v < VECTORS; v++)
#define SET_AT(type, values, v, value)                    \
    UNROLL for (uint at = 0; at < VECTORS; at++) {        \
        type old = (values)[at];                          \
        (values)[at] = 1 << at & 1 << v ? (value) : old;  \
    }
#define DEFINE_GETTER(type)                               \
    INLINE type type##_at(const type* values, uint v) {   \
        type found = 0;                                   \
        UNROLL for (uint at = 0; at < VECTORS; at++) {    \
            type own = values[at];                        \
            found = 1 << at & 1 << v ? own : found;       \
        }                                                 \
        return found;                                     \
    }
DEFINE_GETTER(real)
DEFINE_GETTER(number)

#if IS_INTERLEAVED
// Where this work-item's values begin in vectors of this length.
#define FIRST_VALUE(length) ((size_t)FIRST_OF_SET * (length) + SIDE * VECTORS)
#define PACKS (VECTORS * (1 + COMPLEX) / WIDTH)

// A work-item's values at one index.
typedef union {
    lanes pack[PACKS];
    number of[VECTORS];
} Column;

INLINE Column load_column(global const number* values, size_t index) {
    global const real* place = (global const real*)(values + index * TOGETHER);
    Column column;
    UNROLL for (int i = 0; i < PACKS; i++) column.pack[i] = load_aligned(place + i * WIDTH);
    return column;
}

INLINE void store_column(const Column* column, global number* values, size_t index) {
    global real* place = (global real*)(values + index * TOGETHER);
    UNROLL for (int i = 0; i < PACKS; i++) store_aligned(column->pack[i], place + i * WIDTH);
}

INLINE lanes times_pack(number value, lanes pack) {
#if COMPLEX
    lanes turned;
    turned.even = -pack.odd, turned.odd = pack.even;
    return value.s0 * pack + value.s1 * turned;
#else
    return value * pack;
#endif
}
#else
#define FIRST_VALUE(length) ((size_t)FIRST_VECTOR * (length))
#endif
