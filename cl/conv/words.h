// Values in their stored type, side by side in 32-bit words.

#define PER_WORD (4 / INPUT_BYTES)
#define FOUR_ONES 0x01010101u

// Padding holds the input's zero point, so it adds nothing to a sum.
INLINE uint padding_bits(Formula formula) { return IS_FLOAT ? 0 : -formula.input_offset & 0xff; }

INLINE uint padding_word(Formula formula) { return padding_bits(formula) * FOUR_ONES; }

// Swaps the odd fields of a with the even fields of b, which transposes 2 x 2 blocks of `bits`-bit values.
INLINE void swap_fields(uint* a, uint* b, int bits) {
    uint own = *a;
#if HAS_SM80
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(*a) : "r"(own), "r"(*b), "r"(bits == 8 ? 0x6240 : 0x5410));
    asm("prmt.b32 %0, %1, %0, %2;" : "+r"(*b) : "r"(own), "r"(bits == 8 ? 0x7351 : 0x7632));
#else
    uint even = bits == 8 ? 0x00ff00ff : 0xffff;
    *a = own & even | *b << bits & ~even, *b = own >> bits & even | *b & ~even;
#endif
}

// Replaces byte i of a word by the lowest of `value`.
INLINE void put_byte(uint* word, int i, uint value) {
#if HAS_SM80
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(*word) : "r"(value), "r"(0x3210 + (4 - i << 4 * i)));
#else
    *word = *word & ~(0xffu << 8 * i) | (value & 0xff) << 8 * i;
#endif
}

INLINE void transpose_bytes(uint* a, uint* b, uint* c, uint* d) {
    swap_fields(a, b, 8), swap_fields(c, d, 8), swap_fields(a, c, 16), swap_fields(b, d, 16);
}
