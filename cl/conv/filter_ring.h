// The filters of warpgroups.cl in local memory: a ring of STAGES steps, at the start of `memory`. arrange.cl has
// swizzled them, so each step is one plain copy. On Hopper that is a bulk copy, which one work-item starts. It costs
// the others no instructions, and `wgmma` sees it without a fence. Each stage has an `mbarrier` that counts its bytes.

#define FILTER_CHUNKS (TILE_FILTERS * STEP_CHUNKS)
#define RING_CHUNKS (STAGES * FILTER_CHUNKS)

#if INSTRUCTION == WGMMA
#define RING_ALIGNMENT __attribute__((aligned(1024)))

// A barrier must follow before any other work-item waits.
INLINE void open_ring(local ulong* arrivals) {
    if (get_local_id(0) != 0) return;
    UNROLL for (int stage = 0; stage < STAGES; stage++) {
        asm volatile("//@mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"((uint)(size_t)(arrivals + stage)) : "memory");
    }
    asm volatile("//@fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void fetch_stage(local Chunk* memory, local ulong* arrivals, uint stage, global const Chunk* filters) {
    if (get_local_id(0) != 0) return;
    uint arrival = (uint)(size_t)(arrivals + stage), target = (uint)(size_t)(memory + stage * FILTER_CHUNKS);
    asm volatile("//@mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(arrival), "n"(16 * FILTER_CHUNKS)
                 : "memory");
    asm volatile("//@cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(target), "l"((ulong)filters), "n"(16 * FILTER_CHUNKS), "r"(arrival) : "memory");
}

// `parity` is that of the times that the stage was filled before.
INLINE void await_stage(local ulong* arrivals, uint stage, uint parity) {
    asm volatile("//@{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
                 "@!done bra again; }" ::"r"((uint)(size_t)(arrivals + stage)), "r"(parity) : "memory");
}
#else
#define RING_ALIGNMENT
#define open_ring(arrivals)
#define await_stage(arrivals, stage, parity)

INLINE void fetch_stage(local Chunk* memory, local ulong* arrivals, uint stage, global const Chunk* filters) {
    UNROLL for (uint first = 0; first < FILTER_CHUNKS; first += GROUP_SIZE) {
        uint i = first + get_local_id(0);
        if (i < FILTER_CHUNKS) start_copy(memory + stage * FILTER_CHUNKS + i, filters + i);
    }
}
#endif
