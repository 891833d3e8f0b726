// Copies from global to local memory, 16 aligned bytes at a time. They are complete for the work-item that started
// them after finish_copies, and for the others after a barrier.
// Defines: ASYNC_COPY (NVIDIA from compute capability 8.0, where a copy needs no registers and many are in flight).

INLINE void start_copy(local void* target, global const void* source) {
#if ASYNC_COPY
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)target), "l"((ulong)source)
                 : "memory");
#else
    *(local uint4*)target = *(global const uint4*)source;
#endif
}

// The same through the first cache, for data that is soon wanted again. If it does not `exist`, zeros arrive.
INLINE void start_cached_copy(local void* target, global const void* source, bool exists) {
#if ASYNC_COPY
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)target), "l"((ulong)source),
                 "r"(exists ? 16 : 0)
                 : "memory");
#else
    uint4 value = 0;
    if (exists) value = *(global const uint4*)source;
    *(local uint4*)target = value;
#endif
}

// Copies can also be finished in batches, all but the last `pending` (a constant) of those that were closed.
#if ASYNC_COPY
#define close_batch() asm volatile("cp.async.commit_group;" ::: "memory")
#define finish_batches(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
#else
#define close_batch()
#define finish_batches(pending)
#endif

INLINE void finish_copies(void) {
#if ASYNC_COPY
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
