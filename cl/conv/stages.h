// The pixels of warpgroups.cl for any layer: each stage has its own copy of the input under one step, as gather.h makes
// it. patch.h has the same functions.
//
//   memory:  | the filters' ring | STAGES x TILE_PIXELS rows of pixels |

#define MEMORY_CHUNKS (RING_CHUNKS + STAGES * TILE_PIXELS * STEP_CHUNKS)
#define PIXELS_START(stage) (RING_CHUNKS + (stage) * (TILE_PIXELS * STEP_CHUNKS))

typedef Gather Pixels;

INLINE void open_pixels(Pixels* own, local Chunk* memory, Tile tile, Geometry g, Formula formula) {
    init_gather(own, tile, g, formula, (local uint2*)(memory + RING_CHUNKS));
}

// Starts the copies for a step, and returns the number of its filters among the packed steps.
INLINE uint prepare_step(Pixels* own, local Chunk* memory, Geometry g, uint stage, uint step) {
    fetch_pixels(own, memory + PIXELS_START(stage));
    return step;
}

// Where the own pixels' four chunks are, for the first or the second half of a step.
INLINE void locate_pixels(Pixels* own, uint* indices, Geometry g, uint stage, bool is_second_half) {
    uint item = get_local_id(0);
    UNROLL for (int i = 0; i < OWN_PIXELS; i++) {
        uint row = item / 32 * WARP_PIXELS + own_pixel(item % 32, i);
        indices[i] = PIXELS_START(stage) + chunk_index(row, is_second_half ? HALF_STEP : 0, PIXEL_RUN);
    }
}

#define fetch_second_patch(own, memory, g)
#define replace_patch(own, memory, g)
