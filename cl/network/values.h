// Loads and stores of a network's activations. Arrays are passed as bytes, and their values are floats in between.
// A type is a compile-time constant wherever these functions are called, so that only its own case remains.
//
// Defines:
//   WIDTH       the values in a vector
//   IS_ALIGNED  1 if every vector lies at a multiple of its size, which is at most 16 bytes

enum { F32, F16, I8, U8 };

#if WIDTH == 1 || IS_ALIGNED
// NVIDIA splits vload, so aligned vectors go through a pointer.
#define READ(type, array, offset) (*(global const VECTOR(type)*)((global const type*)(array) + (offset)))
#define WRITE(type, array, offset, value) (*(global VECTOR(type)*)((global type*)(array) + (offset)) = (value))
#elif defined(__x86_64__)
// POCL's vload and vstore move a lane at a time, but it moves an unaligned vector type whole.
typedef VECTOR(float) __attribute__((aligned(1))) unaligned_float;
typedef VECTOR(ushort) __attribute__((aligned(1))) unaligned_ushort;
typedef VECTOR(char) __attribute__((aligned(1))) unaligned_char;
typedef VECTOR(uchar) __attribute__((aligned(1))) unaligned_uchar;
#define READ(type, array, offset) (*(global const unaligned_##type*)((global const type*)(array) + (offset)))
#define WRITE(type, array, offset, value) (*(global unaligned_##type*)((global type*)(array) + (offset)) = (value))
#else
#define READ(type, array, offset) load_lanes((global const type*)(array) + (offset))
#define WRITE(type, array, offset, value) store_lanes(value, (global type*)(array) + (offset))
#endif
#define CONVERT(type, value) PASTE(convert_, VECTOR(type))(value)

// These comparisons are single instructions on a CPU, and leave a NaN in `x` as it is.
#define AT_LEAST(x, bound) ((x) < (bound) ? (lanes)(bound) : (x))
#define AT_MOST(x, bound) ((x) > (bound) ? (lanes)(bound) : (x))
// The larger and the smaller of two, or a NaN if either is one.
#define LARGER(x, y) ((y) > (x) || (y) != (y) ? (y) : (x))
#define SMALLER(x, y) ((y) < (x) || (y) != (y) ? (y) : (x))

INLINE float load_one(int type, global const uchar* array, int offset) {
    if (type == F32) return ((global const float*)array)[offset];
    if (type == F16) return vload_half(0, (global const half*)array + offset);
    return type == I8 ? (float)(char)array[offset] : (float)array[offset];
}

INLINE lanes load_values(int type, global const uchar* array, int offset) {
    if (type == F32) return READ(float, array, offset);
    if (type == I8) return CONVERT(float, READ(char, array, offset));
    if (type == U8) return CONVERT(float, READ(uchar, array, offset));
    // POCL 3.1 assumes that a vector of halves is aligned, so halves go through an aligned variable.
    VECTOR(ushort) bits = READ(ushort, array, offset);
    return VECTOR(vload_half)(0, (const half*)&bits);
}

// Values for bytes are whole numbers. They saturate, and a NaN becomes the least.
INLINE void store_values(int type, global uchar* array, int offset, lanes values) {
    if (type == F32) {
        WRITE(float, array, offset, values);
    } else if (type == F16) {
        VECTOR(ushort) bits;
        PASTE(VECTOR(vstore_half), _rte)(values, 0, (half*)&bits);
        WRITE(ushort, array, offset, bits);
    } else {
        float least = type == I8 ? -128 : 0;
        values = values > least ? values : (lanes)least;
        WRITE(uchar, array, offset, CONVERT(uchar, CONVERT(int, AT_MOST(values, least + 255)) & 255));
    }
}

// Where vector `index` of a row starts. If WIDTH does not divide the row, the last vector overlaps the one before it.
INLINE int start_of_vector(uint index, uint length) { return min(index * WIDTH, length - WIDTH); }
