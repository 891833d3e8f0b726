// The tiles of warpgroups.cl, which the work-groups take in turn. A panel is TILE_FILTERS filters of one group.
// Neighbouring tiles differ in their panel and share their pixels, which are the larger operand.

// Divides a number below 2^31 by a multiplication (Granlund and Montgomery, 1994), with constants from the host.
typedef struct {
    uint value, factor, shift;
} Divisor;

INLINE uint divide(uint* dividend, Divisor divisor) {
    uint quotient = mul_hi(2 * *dividend, divisor.factor) >> divisor.shift;
    *dividend -= quotient * divisor.value;
    return quotient;
}

typedef struct {
    Divisor panels, group_panels, plane, out_plane, out_width;
} Divisors;

// A kernel takes a `Divisor` as three ints.
#define DIVISOR_PARAMETERS(name) int name, int name##_factor, int name##_shift
#define DIVISOR(name) {name, name##_factor, name##_shift}

// A tile takes `slices` of the channels, and `steps` of its panel.
typedef struct {
    Divisors by;
    uint tiles, slices, steps;
} Work;

typedef struct {
    uint first_pixel, first_filter, group, panel;
} Tile;

INLINE Tile tile_at(const Work* work, uint index) {
    Tile tile = {divide(&index, work->by.panels) * TILE_PIXELS};
    tile.panel = index;
    tile.group = divide(&index, work->by.group_panels);
    tile.first_filter = index * TILE_FILTERS;
    return tile;
}

#define EACH_TILE _Pragma("unroll 1") for (uint index = get_group_id(0); index < work.tiles; index += get_num_groups(0))
