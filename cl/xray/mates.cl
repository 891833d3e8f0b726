// Between reflections and slots. F(h) is the sum over the operations (R, t) that are applied to reflections of
// exp(2 pi i h . t) times the atoms' sum at h R, times the number of centrings.

INLINE real2 times(real2 a, real2 b) { return (real2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

INLINE real2 phase_shift(Link link, uint centrings) {
    real cosine = 1, sine = 0;
    if (link.phase > 1) cos_sin_turns((real)(link.phase / 2) / PHASE_PARTS, &cosine, &sine);
    return (real)centrings * (real2)(cosine, sine);
}

INLINE real2 mirror_of(Link link) { return (real2)(1, link.phase % 2 ? -1 : 1); }

// `links` is laid out as [operation][reflection], and `totals` as form_factors.cl leaves it.
kernel void gather_factors(global real2* restrict factors, global const uint* restrict outputs, uint count,
                           global const Link* restrict links, uint operations, uint centrings,
                           global const real* restrict totals, uint slots, uint shares) {
    uint reflection = get_global_id(0);
    if (reflection >= count) return;
    real2 factor = 0;
    for (uint operation = 0; operation < operations; operation++) {
        Link link = links[(size_t)operation * count + reflection];
        real4 total = 0;
        for (size_t share = 0; share < shares; share++) {
            global const real* at = totals + share * 4 * slots + link.index;
            total += (real4)(at[0], at[slots], at[2 * slots], at[3 * slots]);
        }
        real2 normal = total.xy * mirror_of(link), anomalous = total.zw * mirror_of(link);
        factor += times(phase_shift(link, centrings), (real2)(normal.x - anomalous.y, normal.y + anomalous.x));
    }
    factors[outputs[reflection]] = factor;
}

// The transpose. A slot's two pulls V' and V'' are such that dT = Re(V' d(first total) + V'' d(second total)).
// The links of slot s are those from first_links[s] on.
kernel void scatter_pulls(global real4* restrict pulls, uint slots, global const uint* restrict first_links,
                          global const Link* restrict links, uint centrings, global const real2* restrict by_factor) {
    uint slot = get_global_id(0);
    if (slot >= slots) return;
    real4 sum = 0;
    for (uint i = first_links[slot]; i < first_links[slot + 1]; i++) {
        Link link = links[i];
        real2 pull = times(phase_shift(link, centrings), by_factor[link.index] * (real2)(1, -1));
        sum += (real4)(pull * mirror_of(link), (real2)(-pull.y, pull.x) * mirror_of(link));
    }
    pulls[slot] = sum;
}
