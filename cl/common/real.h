// The start of every program: `real` and its vectors, as float or double.
// They are macros, not typedefs, so that the runtime reports the true type and the host can check arguments.
//
// Defines:
//   REAL_BITS  32 or 64
//   OCLGRIND   set when the program runs under oclgrind

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)

#if REAL_BITS == 64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define real double
#define REAL(literal) literal
#else
#define real float
#define REAL(literal) PASTE(literal, f)
#endif

#define real2 PASTE(real, 2)
#define real4 PASTE(real, 4)
#define real8 PASTE(real, 8)

#define UNROLL _Pragma("unroll")

// Helpers must be inlined for their constant arguments to fold and their arrays to stay in registers.
// Oclgrind cannot run the aliasing hints that inlining leaves behind.
#ifdef OCLGRIND
#define INLINE static __attribute__((noinline))
#else
#define INLINE static inline __attribute__((always_inline))
#endif
