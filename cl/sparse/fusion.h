// The work that is fused into the product of product.cl. It decides which vector is multiplied, and what happens to
// each row's sum. Each kind of fusion supplies its own kernel parameters, fields of Context, and BEGIN_FUSION to set
// them.
//
// Defines:
//   FUSION  PLAIN, DIRECTION or SMOOTHING, described below. Only PLAIN takes an interleaved x.

#define PLAIN 0
#define DIRECTION 1
#define SMOOTHING 2

typedef struct {
    uint rows;
    uint columns;
    uint vectors;
    uint longest_row;  // a longer row is shared by a team of work-items
    uint teams;        // entries in the array of Teams
    uint slots;        // rows that are stored in slices
} Sizes;

// More than four non-interleaved vectors exhaust a GPU work-item's registers and cache.
#define MANY_VECTORS (VECTORS > 4 && FUSION == PLAIN && !IS_INTERLEAVED)

#define IS_ACTIVE(ctx, v) ((ctx)->active >> (ITEM_IN_ROW * VECTORS + v) & 1)
#define FOR_ACTIVE_VECTORS(ctx, v) UNROLL for (int v = 0; v < VECTORS; v++) if (SET_SIZE == 1 || IS_ACTIVE(ctx, v))

#if FUSION == PLAIN
// y = A x, and the partial sums of Re(x* . y) unless `partial_sums` is null. Vectors whose `scalars` say that they have
// stopped are skipped; `scalars` may be null too.
#define FUSION_PARAMETERS global real2 *restrict partial_sums, global const Scalars *restrict scalars
#define FUSION_FIELDS
#define BEGIN_FUSION(ctx)                                                                                           \
    UNROLL for (uint v = 0; v < SET_SIZE; v++) {                                                                    \
        if (FIRST_OF_SET + v < sizes.vectors && !(scalars && scalars[FIRST_OF_SET + v].stop)) ctx.active |= 1 << v; \
    }                                                                                                               \
    ctx.partial_sums = partial_sums

#elif FUSION == DIRECTION
// update_direction of cg.cl and the next iteration's product in one kernel, which saves a launch and a pass over p.
// Here x is the solver's z. The new direction, next = x + beta old, is recomputed wherever the product reads it. Each
// row then stores y = A next, next itself, and solution += step * old.
#define FUSION_PARAMETERS                                                                                 \
    global real2 *restrict partial_sums, global number *restrict next, global const number *restrict old, \
        global number *restrict solution, global const real2 *restrict residual_sums, uint sum_count,     \
        global Scalars *restrict current, global const Scalars *restrict halfway
#define FUSION_FIELDS               \
    global number *next, *solution; \
    global const number* old;       \
    real beta[VECTORS], step[VECTORS];
#define BEGIN_FUSION(ctx)                                                                            \
    FOR_VECTORS_ROLLED(v) {                                                                          \
        uint vector = min(FIRST_VECTOR + v, sizes.vectors - 1);                                      \
        real2 sums = add_partial_sums(residual_sums + vector * sum_count, sum_count, scratch);       \
        Scalars scalars = halfway[vector];                                                           \
        bool exists = vector == FIRST_VECTOR + v, runs = exists && !scalars.stop;                    \
        real beta = runs ? end_iteration(&scalars, sums, 0) : 0;                                     \
        real step = scalars.alpha / scalars.scale;                                                   \
        ctx.active |= (uint)runs << v;                                                               \
        SET_AT(real, ctx.beta, v, beta)                                                              \
        SET_AT(real, ctx.step, v, step)                                                              \
        if (exists && get_global_id(0) == 0) current[vector] = scalars;                              \
    }                                                                                                \
    ctx.partial_sums = partial_sums, ctx.next = next + ctx.first_row, ctx.old = old + ctx.first_row; \
    ctx.solution = solution + ctx.first_row

#else
// A step of a multigrid cycle: y = own * x + old * y + step * weights * (b - A x). A null b stands for 0, and null
// weights for 1.
typedef struct {
    real own, old, step;
} Coefficients;
// A cycle can have another precision than the solver, so it reads the Scalars as words, of which `stop_word` is `stop`.
typedef struct {
    uint value;
} Word;
#define FUSION_PARAMETERS                                                                              \
    global const number *restrict b, global const number *restrict weights, Coefficients coefficients, \
        global const Word *restrict scalars, uint stop_word
#define FUSION_FIELDS                 \
    global const number *b, *weights; \
    Coefficients coefficients;
#define BEGIN_FUSION(ctx) \
    ctx.active = !scalars[stop_word].value, ctx.b = b, ctx.weights = weights, ctx.coefficients = coefficients
#endif

// One work-item's state. Its pointers are offset to its first vector.
typedef struct {
    global number* y;
    global const number* x;
    size_t first_row;  // where this work-item's first vector begins in y
    uint rows, columns;
    uint last;    // the last vector that exists, counted from this work-item's first
    uint active;  // a bit for each vector of the set that exists and has not stopped
    global real2* partial_sums;
    real dot_sum[VECTORS];  // this work-item's terms of Re(x* . y)
    FUSION_FIELDS
} Context;

#define DECLARE_CONTEXT(ctx)                                                                                        \
    Context ctx = {y + (size_t)FIRST_VECTOR * sizes.rows, x + FIRST_VALUE(sizes.columns),                           \
                   (size_t)FIRST_VECTOR * sizes.rows, sizes.rows, sizes.columns, sizes.vectors - 1 - FIRST_VECTOR}; \
    BEGIN_FUSION(ctx)

#if IS_INTERLEAVED
// Vector v of x at `column`. The compiler merges the calls for all v into one load.
INLINE number x_at(const Context* ctx, int v, uint column) {
    Interleaved factors = load_interleaved(ctx->x, column);
    return factors.of[v];
}
#else
// Vector v of x at `column`. A vector past the last reads the last, so that the loads need no branch.
INLINE number x_at(const Context* ctx, int v, uint column) {
    size_t at = (size_t)min((uint)v, ctx->last) * ctx->columns + column;
#if FUSION == DIRECTION
    return ctx->x[at] + ctx->beta[v] * ctx->old[at];
#else
    return ctx->x[at];
#endif
}
#endif

// x at a row's own index, if the fusion needs it. Otherwise the matrix need not be square, and x may be too short.
INLINE number x_at_row(const Context* ctx, int v, uint row) {
#if FUSION == SMOOTHING
    bool is_needed = ctx->coefficients.own != 0;
#else
    bool is_needed = FUSION == DIRECTION || ctx->partial_sums;
#endif
    return is_needed ? x_at(ctx, v, row) : (number)0;
}

// Stores one row of vector v. `sum` is the row times x, and `own` is from x_at_row.
INLINE void finish_row(Context* ctx, int v, uint row, number own, number sum) {
    size_t at = (size_t)v * ctx->rows + row;
#if FUSION == SMOOTHING
    sum = ctx->coefficients.step * ((ctx->b ? ctx->b[row] : (number)0) - sum);
    if (ctx->weights) sum = times(ctx->weights[row], sum);
    sum += ctx->coefficients.own * own;
    if (ctx->coefficients.old != 0) sum += ctx->coefficients.old * ctx->y[row];
#else
    ctx->dot_sum[v] += real_dot(own, sum);
#endif
#if FUSION == DIRECTION
    ctx->solution[at] += ctx->step[v] * ctx->old[at];
    ctx->next[at] = own;
#endif
    if (MANY_VECTORS) store_nontemporal(sum, ctx->y + at);
    else ctx->y[at] = sum;
}

// Stores the work-group's partial sum of Re(x* . y) for each active vector.
INLINE void store_dot_products(Context* ctx, local real2* scratch) {
    if (FUSION == SMOOTHING) return;
    FOR_VECTORS_ROLLED(v) {
        real2 dot_sum = group_reduce((real2)(real_at(ctx->dot_sum, v), 0), scratch, false);
        if (get_local_id(0) < ITEMS_PER_ROW && ctx->partial_sums && IS_ACTIVE(ctx, v)) {
            ctx->partial_sums[(FIRST_VECTOR + v) * get_num_groups(0) + get_group_id(0)] = dot_sum;
        }
    }
}
