// Combines the mates' totals into F, and its transpose for the gradients. Over the operations (R, t) that the plan
// applies to reflections, F(h) = centrings * sum of exp(2 pi i h . t) (normal + i anomalous total at h R).

INLINE real2 complex_product(real2 a, real2 b) { return (real2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

INLINE real2 phase_shift(Mate mate, uint centrings) {
    real cosine = 1, sine = 0;
    if (mate.phase > 1) cos_sin_turns((real)(mate.phase / 2) / PHASE_PARTS, &cosine, &sine);
    return (real)centrings * (real2)(cosine, sine);
}

INLINE real2 conjugation(Mate mate) { return (real2)(1, mate.phase % 2 ? -1 : 1); }

// `outputs` has each reflection's index in `factors`. `mates` is [operation][reflection], and `totals` is as
// form_factors.cl leaves it. With `accumulates`, `factors` already holds the F of other atoms.
kernel void gather_factors(global real2* restrict factors, global const uint* restrict outputs, uint count,
                           global const Mate* restrict mates, uint operations, uint centrings,
                           global const real* restrict totals, uint slots, uint partial_sums, uint accumulates) {
    uint reflection = get_global_id(0);
    if (reflection >= count) return;
    real2 factor = accumulates ? factors[outputs[reflection]] : (real2)0;
    for (uint operation = 0; operation < operations; operation++) {
        Mate mate = mates[(size_t)operation * count + reflection];
        real4 total = 0;
        for (size_t partial = 0; partial < partial_sums; partial++) {
            global const real* at = totals + partial * 4 * slots + mate.index;
            total += (real4)(at[0], at[slots], at[2 * slots], at[3 * slots]);
        }
        real2 normal = total.xy * conjugation(mate), anomalous = total.zw * conjugation(mate);
        factor +=
            complex_product(phase_shift(mate, centrings), (real2)(normal.x - anomalous.y, normal.y + anomalous.x));
    }
    factors[outputs[reflection]] = factor;
}

// A slot's adjoints V' and V'' are such that dT = Re(V' d(normal) + V'' d(anomalous)). The mates in slot s are
// mates[offsets[s]] up to mates[offsets[s + 1]]. `by_factor` has dT/dA + i dT/dB for each reflection.
kernel void scatter_adjoints(global real4* restrict adjoints, uint slots, global const uint* restrict offsets,
                             global const Mate* restrict mates, uint centrings,
                             global const real2* restrict by_factor) {
    uint slot = get_global_id(0);
    if (slot >= slots) return;
    real4 sum = 0;
    for (uint i = offsets[slot]; i < offsets[slot + 1]; i++) {
        Mate mate = mates[i];
        real2 adjoint = complex_product(phase_shift(mate, centrings), by_factor[mate.index] * (real2)(1, -1));
        sum += (real4)(adjoint * conjugation(mate), (real2)(-adjoint.y, adjoint.x) * conjugation(mate));
    }
    adjoints[slot] = sum;
}
