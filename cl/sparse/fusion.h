// What a product multiplies, and what becomes of each row's sum. Only x may be interleaved, and only in the plain role.
// Defines: ROLE.

#define PLAIN 0
#define DIRECTION 1
#define SMOOTHING 2

typedef struct {
    uint rows;
    uint columns;
    uint vectors;
    uint longest_row;  // longer ones are left to teams
    uint teams;
    uint slots;
} Sizes;

// With so many vectors apart, a GPU's work-item is short of registers and cache.
#define IS_CROWDED (VECTORS > 4 && ROLE == PLAIN && !IS_INTERLEAVED)

#define IS_ACTIVE(job, v) ((job)->active >> (SIDE * VECTORS + v) & 1)
#define FOR_VECTORS(job, v) UNROLL for (int v = 0; v < VECTORS; v++) if (TOGETHER == 1 || IS_ACTIVE(job, v))

#if ROLE == PLAIN
// y = A x, and shares of Re(x* . y). `shares` and `scalars` may be null.
#define ROLE_PARAMETERS global real2 *restrict shares, global const Scalars *restrict scalars
#define ROLE_FIELDS
#define OPEN(job)                                                                                                   \
    UNROLL for (uint v = 0; v < TOGETHER; v++) {                                                                    \
        if (FIRST_OF_SET + v < sizes.vectors && !(scalars && scalars[FIRST_OF_SET + v].stop)) job.active |= 1 << v; \
    }                                                                                                               \
    job.shares = shares

#elif ROLE == DIRECTION
// The end of one iteration and the start of the next, which saves a launch and a pass over p: the solution moves along
// the old direction, next = x + beta old is formed wherever it is read, and y = A next. Here x is the solver's z.
#define ROLE_PARAMETERS                                                                                   \
    global real2 *restrict shares, global number *restrict next, global const number *restrict old,       \
        global number *restrict solution, global const real2 *restrict residual_shares, uint share_count, \
        global Scalars *restrict current, global const Scalars *restrict halfway
#define ROLE_FIELDS                 \
    global number *next, *solution; \
    global const number* old;       \
    real beta[VECTORS], step[VECTORS];
#define OPEN(job)                                                                              \
    FOR_VECTORS_IN_TURN(v) {                                                                   \
        uint vector = min(FIRST_VECTOR + v, sizes.vectors - 1);                                \
        real2 sums = sum_shares(residual_shares + vector * share_count, share_count, scratch); \
        Scalars scalars = halfway[vector];                                                     \
        bool exists = vector == FIRST_VECTOR + v, runs = exists && !scalars.stop;              \
        real beta = runs ? conclude(&scalars, sums, 0) : 0;                                    \
        real step = scalars.alpha / scalars.scale;                                             \
        job.active |= (uint)runs << v;                                                         \
        SET_AT(real, job.beta, v, beta)                                                        \
        SET_AT(real, job.step, v, step)                                                        \
        if (exists && get_global_id(0) == 0) current[vector] = scalars;                        \
    }                                                                                          \
    job.shares = shares, job.next = next + job.first_row, job.old = old + job.first_row;       \
    job.solution = solution + job.first_row

#else
// y = own x + old y + step weights (b - A x), where b and the weights may be null for 0 and 1.
typedef struct {
    real own, old, step;
} Mix;
// The solver's scalars may have another precision, so their `stop` is found by its place.
typedef struct {
    uint value;
} Word;
#define ROLE_PARAMETERS                                                            \
    global const number *restrict b, global const real *restrict weights, Mix mix, \
        global const Word *restrict scalars, uint stop_word
#define ROLE_FIELDS             \
    global const number* b;     \
    global const real* weights; \
    Mix mix;
#define OPEN(job) job.active = !scalars[stop_word].value, job.b = b, job.weights = weights, job.mix = mix
#endif

typedef struct {
    global number* y;
    global const number* x;
    size_t first_row;
    uint rows, columns;
    uint last;    // of the vectors that exist
    uint active;  // a bit for each vector of the set
    global real2* shares;
    real share[VECTORS];
    ROLE_FIELDS
} Job;

#define OPEN_JOB(job)                                                                                           \
    Job job = {y + (size_t)FIRST_VECTOR * sizes.rows, x + FIRST_VALUE(sizes.columns),                           \
               (size_t)FIRST_VECTOR * sizes.rows, sizes.rows, sizes.columns, sizes.vectors - 1 - FIRST_VECTOR}; \
    OPEN(job)

#if IS_INTERLEAVED
// The compiler keeps one load for all the vectors.
INLINE number factor_at(const Job* job, int v, uint column) {
    Column factors = load_column(job->x, column);
    return factors.of[v];
}
#else
// Vectors past the last repeat it, so that loads need no branch.
INLINE number factor_at(const Job* job, int v, uint column) {
    size_t place = (size_t)min((uint)v, job->last) * job->columns + column;
#if ROLE == DIRECTION
    return job->x[place] + job->beta[v] * job->old[place];
#else
    return job->x[place];
#endif
}
#endif

// The factor at a row's own index, where the role needs it. Only then is the matrix known to be square.
INLINE number own_factor(const Job* job, int v, uint row) {
#if ROLE == SMOOTHING
    bool is_needed = job->mix.own != 0;
#else
    bool is_needed = ROLE == DIRECTION || job->shares;
#endif
    return is_needed ? factor_at(job, v, row) : (number)0;
}

INLINE void finish_row(Job* job, int v, uint row, number own, number sum) {
    size_t place = (size_t)v * job->rows + row;
#if ROLE == SMOOTHING
    sum = job->mix.step * (job->weights ? job->weights[row] : 1) * ((job->b ? job->b[row] : (number)0) - sum);
    sum += job->mix.own * own;
    if (job->mix.old != 0) sum += job->mix.old * job->y[row];
#else
    job->share[v] += real_dot(own, sum);
#endif
#if ROLE == DIRECTION
    job->solution[place] += job->step[v] * job->old[place];
    job->next[place] = own;
#endif
    if (IS_CROWDED) write_once(sum, job->y + place);
    else job->y[place] = sum;
}

INLINE void close_job(Job* job, local real2* scratch) {
    if (ROLE == SMOOTHING) return;
    FOR_VECTORS_IN_TURN(v) {
        real2 share = group_reduce((real2)(real_at(job->share, v), 0), scratch, false);
        if (get_local_id(0) < ABREAST && job->shares && IS_ACTIVE(job, v)) {
            job->shares[(FIRST_VECTOR + v) * get_num_groups(0) + get_group_id(0)] = share;
        }
    }
}
