// Whitens the data: whitened[k] = gains[k] weights[k] data[k], where a weight is 1 / sqrt(psd[k]). A gain makes up for
// templates that were whitened with another PSD. Moves 24 bytes a bin.
//
// Each work-group also stores two partial sums. The whitened power tells the host whether single precision was enough,
// and the checksum lets MPI ranks compare their data.
//
// Defines:
//   GROUP_SIZE  work-items in a work-group

typedef struct {
    float power;
    uint checksum;
} Sums;

// Must match `checksum_term` in src/matched_filter/noise.rs.
INLINE uint checksum_term(uint bin, uint2 bits) {
    uint mixed = (bits.x ^ bin * 0x9e3779b9u) * 0x85ebca6bu;
    mixed = (mixed ^ mixed >> 15 ^ bits.y) * 0xc2b2ae35u;
    mixed = (mixed ^ mixed >> 16) * 0x85ebca6bu;
    return mixed ^ mixed >> 13;
}

// A weight of 0 leaves a bin out, and FLT_MIN stands for one that is too small for a float.
kernel void whiten(global float2* restrict whitened, global Sums* restrict sums, global const float2* restrict data,
                   global const float* restrict weights, global const float* restrict gains, uint band_end) {
    local float2 scratch[GROUP_SIZE];
    local uint group_checksum;
    float power = 0;
    uint checksum = 0;
    FOR_EACH_INDEX(k, band_end) {
        float weight = weights[k];
        float2 given = data[k], value = weight > FLT_MIN ? weight * given : (float2)0;
        whitened[k] = gains[k] * value;
        // With so small a weight only a huge value matters. An infinite power then makes the host whiten in double.
        power += weight == FLT_MIN && !isfinite(float_power(given)) ? INFINITY : float_power(value);
        checksum += weight > 0 ? checksum_term(k, as_uint2(given)) : 0;
    }
    if (get_local_id(0) == 0) group_checksum = 0;
    power = group_reduce((float2)(power, 0), scratch, false).x;
    atomic_add(&group_checksum, checksum);
#if GROUP_SIZE > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (get_local_id(0) == 0) {
        Sums own = {power, group_checksum};
        sums[get_group_id(0)] = own;
    }
}
