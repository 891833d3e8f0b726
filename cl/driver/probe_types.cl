// Is appended to a caller's program to find out what its typedefs and structs are. For each type it stores the size, and
// the number of its scalar type in the host's `Scalar::ALL`, or UINT_MAX for a struct.
//
// Defines:
//   CLATHRA_PROBES  CLATHRA_PROBE(type) for each type

#define CLATHRA_IS(type, other) __builtin_types_compatible_p(type, other)
#define CLATHRA_MADE_OF(type, scalar)                                                            \
    (CLATHRA_IS(type, scalar) || CLATHRA_IS(type, scalar##2) || CLATHRA_IS(type, scalar##3) ||   \
     CLATHRA_IS(type, scalar##4) || CLATHRA_IS(type, scalar##8) || CLATHRA_IS(type, scalar##16))

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLATHRA_MADE_OF_DOUBLE(type) CLATHRA_MADE_OF(type, double)
#else
#define CLATHRA_MADE_OF_DOUBLE(type) 0
#endif

#define CLATHRA_PROBE(type)                               \
    *clathra_answers++ = sizeof(type);                    \
    *clathra_answers++ = CLATHRA_MADE_OF(type, char)     ? 0 \
                         : CLATHRA_MADE_OF(type, uchar)  ? 1 \
                         : CLATHRA_MADE_OF(type, short)  ? 2 \
                         : CLATHRA_MADE_OF(type, ushort) ? 3 \
                         : CLATHRA_MADE_OF(type, int)    ? 4 \
                         : CLATHRA_MADE_OF(type, uint)   ? 5 \
                         : CLATHRA_MADE_OF(type, long)   ? 6 \
                         : CLATHRA_MADE_OF(type, ulong)  ? 7 \
                         : CLATHRA_MADE_OF(type, float)  ? 8 \
                         : CLATHRA_MADE_OF_DOUBLE(type)  ? 9 \
                                                         : UINT_MAX;

kernel void probe_types(global uint* clathra_answers) { CLATHRA_PROBES }
