// The solver's scalars, which stay on the device.

enum { RUNNING, SMALL_RESIDUAL, INDEFINITE_MATRIX, INDEFINITE_PRECONDITIONER, NOT_FINITE };

// Once `stop` is set, kernels that are already queued change nothing.
typedef struct {
    real rz;
    real rr;
    real alpha;
    uint iterations;
    uint stop;
} Scalars;
