// The layout of a Krylov method's vectors. Each right-hand side has its own vector of `length` reals, and its own
// partial sums, one for each work-group. The second axis of a launch counts the right-hand sides.
//
//     vector:        | right-hand side 0: length reals | right-hand side 1 | ...
//     partial sums:  | right-hand side 0: get_num_groups(0) pairs | right-hand side 1 | ...
//
// Defines:
//   WIDTH       reals that a work-item loads at once
//   GROUP_SIZE  work-items in a group
//   REAL_BITS   32 or 64

#define EPSILON (REAL_BITS == 64 ? REAL(0x1p-52) : REAL(0x1p-23))

#define RHS get_group_id(1)
#define FIRST (RHS * length)
#define FIRST_SUM (RHS * get_num_groups(0))
