// Non-temporal loads and stores, for data that a product touches once. They leave the caches to x, which is gathered
// many times. Only NVIDIA's cards have them (the PTX cache operator .cs); elsewhere they are plain accesses.
//
// Defines:
//   IS_NVIDIA  1 if inline PTX is available, else 0

#if REAL_BITS == 64
#define PTX_REAL "f64"
#define REAL_REGISTER "d"
#else
#define PTX_REAL "f32"
#define REAL_REGISTER "f"
#endif

INLINE number load_nontemporal(global const number* address) {
#if IS_NVIDIA && !COMPLEX
    number value;
    asm("ld.global.cs." PTX_REAL " %0, [%1];" : "=" REAL_REGISTER(value) : "l"((ulong)address));
    return value;
#else
    return *address;
#endif
}

INLINE uint load_index_nontemporal(global const uint* address) {
#if IS_NVIDIA
    uint index;
    asm("ld.global.cs.u32 %0, [%1];" : "=r"(index) : "l"((ulong)address));
    return index;
#else
    return *address;
#endif
}

// The kernel must not read the address afterwards, since the compiler does not know that this writes it.
INLINE void store_nontemporal(number value, global number* address) {
#if IS_NVIDIA && !COMPLEX
    asm volatile("st.global.cs." PTX_REAL " [%1], %0;" ::REAL_REGISTER(value), "l"((ulong)address));
#else
    *address = value;
#endif
}
