// Dot products of integers that are packed in the 32-bit lanes of `numbers`, for CPUs. A word holds PER_WORD values,
// the first in its lowest bits:
//
//   1  a `number`, which may be a float
//   2  shorts, with their zero points subtracted
//   4  unsigned bytes of input, or signed bytes of weights. The input's zero point stays in: it fills the padding, and
//      each filter's sum starts at a correction for it. The weights' zero points must be 0.
//
// No instruction here saturates. x86's `pmaddubsw` would, so bytes are multiplied only with VNNI.
//
// Defines:
//   PER_WORD  as above
//   DOT       one of the four values below

#define PORTABLE_DOT 0
#define PMADDWD 1   // AVX2 or AVX-512 BW
#define VNNI 2      // AVX-512's encoding
#define VEX_VNNI 3  // the encoding for CPUs without AVX-512

// The assembler knows that encoding from LLVM 12 on. An older one would end the process at the first launch.
#if DOT == VEX_VNNI && __clang_major__ < 12
#undef DOT
#define DOT (PER_WORD == 2 ? PMADDWD : PORTABLE_DOT)
#endif

#define PART_BITS (32 / PER_WORD)
// What turns an input into the part of a word. A signed byte is made unsigned.
#if PER_WORD == 4
#define part_offset(formula) ((INPUT)255 < 0 ? 128 : 0)
#else
#define part_offset(formula) (formula).input_offset
#endif
#define padding_part(formula) (part_offset(formula) - (formula).input_offset)

#if WIDTH == 16
#define REGISTER "v"
#else
#define REGISTER "x"
#endif
#if DOT == VEX_VNNI
#define ENCODING "%{vex%} "
#else
#define ENCODING
#endif

// `sums` plus the products of each lane's parts. A sum of bytes may wrap until its correction is in.
INLINE numbers add_dot(numbers sums, numbers inputs, numbers weights) {
#if PER_WORD == 1
    return sums + inputs * weights;
#elif DOT == PORTABLE_DOT
    VECTOR(uint) total = PASTE(as_, VECTOR(uint))(sums);
    UNROLL for (int above = 0; above < 32; above += PART_BITS) {
        numbers input = inputs << above >> (32 - PART_BITS), weight = weights << above >> (32 - PART_BITS);
        total += PASTE(as_, VECTOR(uint))((PER_WORD == 4 ? input & 255 : input) * weight);
    }
    return PASTE(as_, numbers)(total);
#elif DOT == PMADDWD
    // One statement keeps the compiler from moving the additions away, and spilling their operands.
    numbers products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+" REGISTER(sums), "=&" REGISTER(products)
            : REGISTER(inputs), REGISTER(weights));
    return sums;
#elif PER_WORD == 2
    __asm__(ENCODING "vpdpwssd %2, %1, %0" : "+" REGISTER(sums) : REGISTER(inputs), REGISTER(weights));
    return sums;
#else
    __asm__(ENCODING "vpdpbusd %2, %1, %0" : "+" REGISTER(sums) : REGISTER(inputs), REGISTER(weights));
    return sums;
#endif
}

// A word with only its first part. If either operand of `add_dot` is one, the other may be a whole lane.
#if PER_WORD == 1
#define lone_part(word) (word)
#else
#define lone_part(word) ((word) & 0xffff)
#endif
