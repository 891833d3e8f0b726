// target = factor * weights * source, with one weight for each of `length` numbers, in the three forms that a multigrid
// cycle needs. The cycle works on one vector, for the matrix scaled to a unit diagonal, and perhaps in lower precision.
//
//     enter_cycle      from the solver's r, for right-hand side `vector`, to the cycle's right-hand side
//     leave_cycle      from the cycle's solution to the solver's z, for the same right-hand side
//     start_smoothing  the first smoothing step, which begins at x = 0 and so needs no product
//
// Defines:
//   COMPLEX     1 for complex numbers, else 0
//   CYCLE_BITS  the cycle's precision, 32 or 64; REAL_BITS is the solver's

#if CYCLE_BITS == 64
#define cycle_real double
#else
#define cycle_real float
#endif
#define PARTS (1 + COMPLEX)

#define DEFINE_SCALING(name, target_real, source_real, weight_real, target_first, source_first)                  \
    kernel void name(global target_real* restrict target, global const source_real* restrict source,             \
                     global const weight_real* restrict weights, weight_real factor, uint length, uint vector) { \
        size_t first = (size_t)vector * length * PARTS;                                                          \
        FOR_EACH_INDEX(i, length * PARTS) {                                                                      \
            target[target_first + i] = factor * weights[i / PARTS] * source[source_first + i];                   \
        }                                                                                                        \
    }
DEFINE_SCALING(enter_cycle, cycle_real, real, real, 0, first)
DEFINE_SCALING(leave_cycle, real, cycle_real, real, first, 0)
DEFINE_SCALING(start_smoothing, cycle_real, cycle_real, cycle_real, 0, 0)
