// The sums from which the host fits F_model = k_total (F_calc + k_mask F_mask) to the work set.
//
// ln k_isotropic and k_mask are linear in 1 / d^2 between their values at the shells' edges, and k_total is k_isotropic
// times exp(-q B q / 4 - q C q / |q|^2) for the reciprocal vector q. C takes up what depends on the direction alone, as
// absorption does. B and C have no trace, and are stored as 11, 22, 12, 13, 23.

#define TRIALS 16
#define TRIAL_STEP REAL(0.05)
// A reflection depends on B and C, and on ln k_isotropic and k_mask at two edges.
#define IN_TENSORS 10
#define UNKNOWNS (IN_TENSORS + 4)
#define FIT_SUMS (1 + UNKNOWNS + UNKNOWNS * (UNKNOWNS + 1) / 2)

// The sums of Fo |F| and |F|^2 for each of some values of k_mask, from which the fit gets its start.
kernel void try_solvent_levels(global real* restrict sums, CHUNK_PARAMETERS, global const real2* restrict f_calc,
                               global const real2* restrict f_mask) {
    local real2 scratch[GROUP_SIZE];
    real own_sums[2 * TRIALS] = {0};
    FOR_CHUNK(i) {
        Reflection own = reflections[i];
        if (own.flags & FREE) continue;
        UNROLL for (int trial = 0; trial < TRIALS; trial++) {
            real size = modulus(f_calc[own.number] + trial * TRIAL_STEP * f_mask[own.number]);
            own_sums[2 * trial] += own.amplitude * size, own_sums[2 * trial + 1] += size * size;
        }
    }
    STORE_SUMS(sums, own_sums, 2 * TRIALS, scratch)
}

// Stores the scales, and sums the loss sqrt(residual^2 + width^2) with the normal equations of reweighted least
// squares: the right-hand side, then the lower triangle by rows. `scales` has B, C, and then
// (ln k_isotropic, k_mask) for each edge. Each shell has a `width`.
kernel void apply_scales(global real* restrict sums, global real* restrict k_total, global real* restrict k_mask,
                         CHUNK_PARAMETERS, global const real2* restrict f_calc, global const real2* restrict f_mask,
                         global const real* restrict scales, global const real* restrict widths) {
    local real2 scratch[GROUP_SIZE];
    uint shell = chunks[get_group_id(0)].shell;
    real2 low = vload2(shell, scales + IN_TENSORS), high = vload2(shell + 1, scales + IN_TENSORS);
    real own_sums[FIT_SUMS] = {0}, width = widths[shell];
    FOR_CHUNK(i) {
        Reflection own = reflections[i];
        real x = own.vector[0], y = own.vector[1], z = own.vector[2], t = own.in_shell;
        real form[5] = {z * z - x * x, z * z - y * y, -2 * x * y, -2 * x * z, -2 * y * z}, slopes[UNKNOWNS];
        real inverse = 1 / (x * x + y * y + z * z);
        UNROLL for (int k = 0; k < 5; k++) slopes[k] = form[k] / 4, slopes[5 + k] = form[k] * inverse;
        real2 scale = low + t * (high - low), solvent = f_mask[own.number];
        UNROLL for (int k = 0; k < IN_TENSORS; k++) scale.x += scales[k] * slopes[k];
        real total = k_total[own.number] = exp(scale.x);
        k_mask[own.number] = own.flags & HAS_MASK ? scale.y : 0;
        if (own.flags & FREE) continue;

        real2 f = f_calc[own.number] + scale.y * solvent;
        real size = modulus(f), model = total * size, by_mask = size > 0 ? total * dot(f, solvent) / size : 0;
        real residual = own.amplitude - model, loss = sqrt(residual * residual + width * width);
        UNROLL for (int k = 0; k < IN_TENSORS; k++) slopes[k] *= model;
        slopes[IN_TENSORS] = (1 - t) * model, slopes[IN_TENSORS + 1] = (1 - t) * by_mask;
        slopes[IN_TENSORS + 2] = t * model, slopes[IN_TENSORS + 3] = t * by_mask;
        // Less the width, so that a good fit's loss is not lost in rounding.
        own_sums[0] += residual * residual / (loss + width);
        UNROLL for (int row = 0; row < UNKNOWNS; row++) {
            real weighted = slopes[row] * (1 / loss);
            own_sums[1 + row] += weighted * residual;
            UNROLL for (int column = 0; column < UNKNOWNS; column++) {
                if (column <= row) own_sums[1 + UNKNOWNS + row * (row + 1) / 2 + column] += weighted * slopes[column];
            }
        }
    }
    STORE_SUMS(sums, own_sums, FIT_SUMS, scratch)
}
