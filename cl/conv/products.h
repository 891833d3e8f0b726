// The multiply-add of implicit_gemm.h: on NVIDIA's matrix units (`mma`), with its `dp4a`, or in portable OpenCL C.
//
// Defines:
//   INSTRUCTION   PORTABLE, DP4A, MMA, or WGMMA for the product of wgmma.h
//   SIGNED_INPUT  1 if the input is of signed bytes; packed weights always are
//   BF16_TAILS    1 to multiply the tails of floats in bf16, 0 for TF32

#define PORTABLE 0
#define DP4A 1
#define MMA 2
#define WGMMA 3

// Integer sums are unsigned so that they may wrap: the zero-point terms can overflow an int, though the total cannot.
#if IS_FLOAT
#define Sum float
#else
#define Sum uint
#endif
#if SIGNED_INPUT
#define INPUT_SIGN "s"
#else
#define INPUT_SIGN "u"
#endif

#if INSTRUCTION == MMA || INSTRUCTION == WGMMA
// Each work-item gives the local address of one row (a chunk) of an 8-row matrix, and gets one word of each matrix.
INLINE void load_four_matrices(uint* words, uint address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
}

INLINE void load_two_matrices(uint* words, uint address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(words[0]), "=r"(words[1])
                 : "r"(address)
                 : "memory");
}

// A warp multiplies 16 pixels (a) by 8 filters (b) over two chunks of depth. Each work-item gets two filters' sums
// for one of the first eight pixels (`upper`) and one of the last eight (`lower`), whatever the type.
#define MULTIPLY_BLOCK(types, kind, upper, lower, a, b)                                                       \
    asm volatile("mma.sync.aligned." types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+" kind((upper)[0]), "+" kind((upper)[1]), "+" kind((lower)[0]), "+" kind((lower)[1])     \
                 : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))

INLINE void multiply_block(Sum* upper, Sum* lower, const uint* a, const uint* b) {
#if ARITHMETIC == SINGLE
    MULTIPLY_BLOCK("m16n8k8.row.col.f32.tf32.tf32.f32", "f", upper, lower, a, b);
#elif ARITHMETIC == HALF
    MULTIPLY_BLOCK("m16n8k16.row.col.f32.f16.f16.f32", "f", upper, lower, a, b);
#else
    MULTIPLY_BLOCK("m16n8k32.row.col.s32." INPUT_SIGN "8.s8.s32", "r", upper, lower, a, b);
#endif
}

#if ARITHMETIC == SINGLE
INLINE uint to_tf32(uint bits) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(as_float(bits)));
    return bits;
}

// Matrix units keep only TF32's 11 bits, so each float is split into a TF32 head and a tail (Ootomo and Yokota, 2022):
//   x w = head(x) head(w) + head(x) tail(w) + tail(x) head(w), to about 2^-22
// SPLIT_SCALE is the factor that the sums need afterwards.
#if BF16_TAILS
#define SPLIT_SCALE 1

// Replaces a word by its head, and returns the two factors of the tail terms as a pair of bf16. One instruction then
// computes both terms, with errors near 2^-20.
INLINE uint split_word(uint* word, bool is_weight) {
    float value = as_float(*word), head = as_float(*word + 0x1000 & ~0x1fff), tail = value - head;
    uint pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(is_weight ? tail : value), "f"(is_weight ? head : tail));
    *word = as_uint(head);
    return pair;
}

INLINE void multiply_tails(float* upper, float* lower, const uint* a, const uint* b) {
    MULTIPLY_BLOCK("m16n8k16.row.col.f32.bf16.bf16.f32", "f", upper, lower, a, b);
}
#else
// Both operands are halved, or the heads of the largest floats, which are common fill values, would round to infinity.
#define SPLIT_SCALE 4

// Replaces a word by the head of half its value, and returns the tail. The factor adds 0.3 to 0.6 units in the head's
// last place, so that truncation rounds almost to nearest and a NaN stays a NaN.
INLINE uint split_word(uint* word, bool is_weight) {
    float value = as_float(*word);
    *word = as_uint(value * 0x1.0014p-1f) & ~0x1fff;
    return as_uint(0.5f * value - as_float(*word));
}
#endif
#endif
#else
// Adds the dot product of two words: of one float, two halves or four bytes.
INLINE Sum add_products(Sum sum, uint x, uint w) {
#if ARITHMETIC == SINGLE
    return sum + as_float(x) * as_float(w);
#elif ARITHMETIC == HALF
    float2 inputs = vload_half2(0, (const half*)&x), weights = vload_half2(0, (const half*)&w);
    return sum + inputs.x * weights.x + inputs.y * weights.y;
#elif INSTRUCTION == DP4A
    asm("dp4a." INPUT_SIGN "32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(w));
    return sum;
#else
    int4 products = convert_int4(PASTE(as_, PASTE(INPUT, 4))(x)) * convert_int4(as_char4(w));
    return sum + (products.x + products.y + products.z + products.w);
#endif
}
#endif
