// A ring of slots in local memory, which some warps fill and others read. Each slot has two of Hopper's `mbarrier`s,
// for when it is full and when it is empty again. Every work-item keeps its own position in the ring.
//
// Portable code has no such barriers. There the reader fills each slot itself, and only the position is used.

typedef struct {
    uint barriers;  // the local address of the first
    uint slots, slot;
    uint parity;  // of the number of rounds so far
} Ring;

INLINE Ring ring_at(local Chunk* barriers, uint slots) {
    Ring ring = {(uint)(size_t)barriers, slots, 0, 0};
    return ring;
}

INLINE void advance(Ring* ring) {
    if (++ring->slot == ring->slots) ring->slot = 0, ring->parity ^= 1;
}

#if INSTRUCTION == WGMMA
#define FULL(ring, slot) ((ring).barriers + 16 * (slot))
#define EMPTY(ring, slot) (FULL(ring, slot) + 8)

// `writers` work-items fill a slot, and `readers` warps read it. A barrier of the work-group must follow.
INLINE void open_ring(Ring ring, uint writers, uint readers) {
    uint slot = get_local_id(0);
    if (slot >= ring.slots) return;
    asm volatile("//@mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(FULL(ring, slot)), "r"(writers) : "memory");
    asm volatile("//@mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(EMPTY(ring, slot)), "r"(readers) : "memory");
    asm volatile("//@fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void await_phase(uint barrier, uint parity) {
    asm volatile("//@{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
                 "@!done bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

INLINE void arrive(uint barrier) {
    asm volatile("//@mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void await_full(Ring ring) { await_phase(FULL(ring, ring.slot), ring.parity); }

// A new barrier counts as having finished the phase before its first, so the first round does not wait.
INLINE void await_empty(Ring ring) { await_phase(EMPTY(ring, ring.slot), ring.parity ^ 1); }

INLINE void release(Ring ring, uint slot) {
    if (get_local_id(0) % 32 == 0) arrive(EMPTY(ring, slot));
}

// The work-item's part of the slot is full: now after plain stores, or else once its asynchronous copies have arrived.
INLINE void publish(Ring ring, bool has_copies) {
    uint full = FULL(ring, ring.slot);
    if (has_copies) asm volatile("//@cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(full) : "memory");
    else arrive(full);
}

// Fills the slot with one bulk copy, which `wgmma` may read without a fence. The barrier counts its bytes.
INLINE void fill_in_bulk(Ring ring, local Chunk* target, global const Chunk* source, uint chunks) {
    uint full = FULL(ring, ring.slot);
    asm volatile("//@mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "r"(16 * chunks) : "memory");
    asm volatile("//@cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"((uint)(size_t)target), "l"((ulong)source), "r"(16 * chunks), "r"(full) : "memory");
}
#else
#define release(ring, slot) (void)0
#endif
