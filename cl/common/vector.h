// `lanes`: WIDTH reals that are computed together. CPUs need them, since POCL does not vectorise a work-item's loop.
//
// Defines:
//   WIDTH      the number of lanes: 1, 2, 4, 8 or 16
//   INTEL_CPU  set on Intel's runtime for CPUs

#if WIDTH == 1
#define VECTOR(type) type
#define load_lanes(pointer) (*(pointer))
#define store_lanes(value, pointer) (*(pointer) = (value))
#else
#define VECTOR(type) PASTE(type, WIDTH)
// vload and vstore need only an element's alignment.
#define load_lanes(pointer) PASTE(vload, WIDTH)(0, pointer)
#define store_lanes(value, pointer) PASTE(vstore, WIDTH)(value, 0, pointer)
#endif

#define lanes VECTOR(real)

// Otherwise that runtime also puts several work-items in a vector, and their variables overflow the caller's stack.
#if defined(INTEL_CPU) && WIDTH > 1
#define kernel __attribute__((vec_type_hint(lanes))) __kernel
#endif

// For global addresses at a multiple of the vector's size from the array's start. NVIDIA splits vload into scalar loads,
// so vectors of up to 16 bytes are loaded through a pointer. Arrays are aligned to no more than that.
#if WIDTH * REAL_BITS <= 128
#define load_aligned(pointer) (*(global const lanes*)(pointer))
#define store_aligned(value, pointer) (*(global lanes*)(pointer) = (value))
#else
#define load_aligned load_lanes
#define store_aligned store_lanes
#endif

// A vector whose lanes can be indexed.
typedef union {
    lanes all;
    real lane[WIDTH];
} Lanes;

INLINE real sum_lanes(lanes value) {
    Lanes split = {value};
    real sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += split.lane[i];
    return sum;
}

// The greatest lane, or 0 if that is greater. NaNs are ignored.
INLINE real max_lanes(lanes value) {
    Lanes split = {value};
    real greatest = 0;
    for (int i = 0; i < WIDTH; i++) greatest = split.lane[i] > greatest ? split.lane[i] : greatest;
    return greatest;
}
