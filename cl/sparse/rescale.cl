// Into a preconditioner's cycle and out of it, and its first smoothing step. Vectors have `length` numbers, and the
// solver's lie one after the other. Defines: COMPLEX, CYCLE_BITS (the precision within the cycle).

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
        FOR_SHARE_OF(i, length * PARTS) {                                                                        \
            target[target_first + i] = factor * weights[i / PARTS] * source[source_first + i];                   \
        }                                                                                                        \
    }
DEFINE_SCALING(enter_cycle, cycle_real, real, real, 0, first)
DEFINE_SCALING(leave_cycle, real, cycle_real, real, first, 0)
DEFINE_SCALING(start_smoothing, cycle_real, cycle_real, cycle_real, 0, 0)
