// The device's ceilings: reading memory, and multiply-adds that touch none.
// Defines: lanes (the vector type), PIECES (vectors that a work-item reads), ROUNDS, CHAINS.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// A work-group reads one stretch, which suits a GPU's neighbours and a CPU's single work-item alike.
kernel void read_memory(global lanes* sums, global const lanes* data) {
    data += get_group_id(0) * get_local_size(0) * PIECES + get_local_id(0);
    lanes sum[4] = {0, 0, 0, 0};
    for (size_t i = 0; i < PIECES; i += 4) {
#pragma unroll
        for (size_t j = 0; j < 4; j++) sum[j] += data[(i + j) * get_local_size(0)];
    }
    lanes total = sum[0] + sum[1] + sum[2] + sum[3];
    // Never true, but the compiler cannot know.
    if (any(total < 0)) *sums = total;
}

kernel void multiply_add(global lanes* sums, global const lanes* data) {
    lanes value[CHAINS], total = 0;
#pragma unroll
    for (int i = 0; i < CHAINS; i++) value[i] = data[get_local_id(0) + i];
#pragma unroll 8
    for (int round = 0; round < ROUNDS; round++) {
        // The values wander within ±1.5. With three distinct registers a GPU would wait for its banks.
#pragma unroll
        for (int i = 0; i < CHAINS; i++) value[i] = value[i] * value[i] - 1.5f;
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++) total += value[i];
    if (any(total > 100)) *sums = total;
}
