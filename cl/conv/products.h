// Products of chunks: with NVIDIA's matrix units, with its dp4a, or in plain OpenCL C.
// Defines: INSTRUCTION, SIGNED_INPUT, ROUNDS (floats to TF32), SHORT_TAILS (their tails to bf16).

#define PLAIN 0
#define DP4A 1
#define MMA 2

// Integer sums wrap: the terms of the zero points may leave an int, though the total does not.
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
#define FOUR_ONES 0x01010101u

#if INSTRUCTION == MMA
// Each work-item gives the address of a row of one of the 8 x 8 matrices, and gets a word of each.
INLINE void load_four(uint* words, uint address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
}

INLINE void load_two(uint* words, uint address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(words[0]), "=r"(words[1])
                 : "r"(address)
                 : "memory");
}

// 16 pixels times 8 filters over two chunks. Every type has its words in the same places.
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

// A float is its TF32 head plus a tail, and x w = head(x) head(w) + head(x) tail(w) + tail(x) head(w) to about 2^-22.
#if SHORT_TAILS
#define SPLIT_SCALE 1

// With the last two terms in bf16, one instruction takes both, for errors near 2^-20. This turns a word into its head,
// and returns the pair.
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

// Turns a word into the head of its half, and returns the tail. The factor adds 0.3 to 0.6 of the head's last place, so
// that cutting rounds nearly to nearest, while a NaN stays one.
INLINE uint split_word(uint* word, bool is_weight) {
    float value = as_float(*word);
    *word = as_uint(value * 0x1.0014p-1f) & ~0x1fff;
    return as_uint(0.5f * value - as_float(*word));
}
#endif
#endif
#else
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
