// Prefetches into a CPU's L2 cache. The address need not be valid. POCL's own `prefetch` does nothing.

#define CACHE_LINE 64

#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer), 0, 2)
#else
#define PREFETCH(pointer)
#endif
