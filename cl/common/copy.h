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

INLINE void finish_copies(void) {
#if ASYNC_COPY
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
