// Copies from global to local memory, 16 aligned bytes at a time. The work-item that started a copy may read its target
// after finish_copies, and the others after a further barrier.
//
// Defines:
//   ASYNC_COPY     1 for NVIDIA's cp.async (compute capability 8.0), which needs no registers and keeps many copies
//                  in flight; 0 for plain loads and stores
//   CACHES_COPIES  optional: 1 if start_copy_or_zeros goes through the L1 cache, for data that is read again soon

INLINE void start_copy(local void* target, global const void* source) {
#if ASYNC_COPY
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)target), "l"((ulong)source)
                 : "memory");
#else
    *(local uint4*)target = *(global const uint4*)source;
#endif
}

#if CACHES_COPIES
#define CACHE_LEVELS "ca"
#else
#define CACHE_LEVELS "cg"
#endif

// Like start_copy, but writes zeros if `exists` is false.
INLINE void start_copy_or_zeros(local void* target, global const void* source, bool exists) {
#if ASYNC_COPY
    asm volatile("cp.async." CACHE_LEVELS ".shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)target),
                 "l"((ulong)source), "r"(exists ? 16 : 0)
                 : "memory");
#else
    uint4 value = 0;
    if (exists) value = *(global const uint4*)source;
    *(local uint4*)target = value;
#endif
}

// For pipelines: close_batch ends a batch of copies, and finish_batches waits for all but the last `pending` batches.
// `pending` must be a constant.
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

// `cache` is "L1" or "L2".
#if ASYNC_COPY
#define prefetch_to(cache, address) asm volatile("prefetch.global." cache " [%0];" ::"l"((ulong)(address)))
#else
#define prefetch_to(cache, address)
#endif
