// What is read or written once an iteration should leave the caches to the vectors that are gathered.
// Defines: IS_NVIDIA.

#if REAL_BITS == 64
#define PTX_REAL "f64"
#define REAL_REGISTER "d"
#else
#define PTX_REAL "f32"
#define REAL_REGISTER "f"
#endif

INLINE number read_once(global const number* address) {
#if IS_NVIDIA && !COMPLEX
    number value;
    asm("ld.global.cs." PTX_REAL " %0, [%1];" : "=" REAL_REGISTER(value) : "l"((ulong)address));
    return value;
#else
    return *address;
#endif
}

INLINE uint read_index_once(global const uint* address) {
#if IS_NVIDIA
    uint index;
    asm("ld.global.cs.u32 %0, [%1];" : "=r"(index) : "l"((ulong)address));
    return index;
#else
    return *address;
#endif
}

// The kernel must not read the place again.
INLINE void write_once(number value, global number* address) {
#if IS_NVIDIA && !COMPLEX
    asm volatile("st.global.cs." PTX_REAL " [%1], %0;" ::REAL_REGISTER(value), "l"((ulong)address));
#else
    *address = value;
#endif
}
