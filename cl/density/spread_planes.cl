// Samples the density on a CPU. A work-item owns a few planes, which stay in its cache, and adds the atoms in order.

INLINE void add_to_plane(global real* plane, const Gaussian* gaussian, real peak, const Site* site, const Grid* grid,
                         const Column* central, real x) {
    int2 range = range_along_z(gaussian, site, x);
    for (int z = range.x; z <= range.y; z += WIDTH) {
        Column column = start_column(gaussian, site, grid, central, x, z);
        global real* at = plane + wrap(site->point[Z] + z, grid->size[Z]);
        for (int step = 0; step < column.steps; step++) {
            store_lanes(load_lanes(at + column.up_row) + peak * column.up, at + column.up_row);
            store_lanes(load_lanes(at + column.down_row) + peak * column.down, at + column.down_row);
            step_outwards(&column, gaussian, grid);
        }
    }
}

// Adds a Gaussian to the planes from `first` up to `end`. In a short cell, it meets a plane several times.
INLINE void add_to_planes(global real* density, int first, int end, const Gaussian* gaussian, real peak,
                          const Site* site, const Grid* grid) {
    Column central = centred_column(gaussian, site, grid, site->offset[Y]);
    int lowest = round_up(site->offset[X] - gaussian->reach), highest = round_down(site->offset[X] + gaussian->reach);
    for (int plane = first; plane < end; plane++) {
        int step = lowest + wrap(plane - site->point[X] - lowest, grid->size[X]);
        for (; step <= highest; step += grid->size[X]) {
            real x = step - site->offset[X];
            add_to_plane(density + plane_start(grid, plane), gaussian, peak, site, grid, &central, x);
        }
    }
}

kernel void spread_planes(global real* restrict density, global const Site* restrict sites,
                          global const Gaussian* restrict gaussians, Grid grid, uint part, int planes) {
    int first = get_global_id(0) * planes, end = min(first + planes, grid.size[X]);
    for (size_t i = plane_start(&grid, first); i < plane_start(&grid, end); i += WIDTH) {
        store_lanes((lanes)0, density + i);
    }
    for (size_t number = 0; number < grid.atoms; number++) {
        // In half steps, from the nearest of the planes.
        int distance = abs(2 * sites[number].point[X] - (first + end - 1));
        distance = min(distance, 2 * grid.size[X] - distance) - (end - 1 - first);
        if (distance > 2 * (sites[number].reach + fabs(sites[number].offset[X])) || sites[number].is_outlier) continue;
        Site site = sites[number];
        for (int k = 0; k < (part == REAL_PART ? GAUSSIANS : 1); k++) {
            Gaussian gaussian = gaussians[number * GAUSSIANS + k];
            real coefficient = part == REAL_PART ? gaussian.coefficient : site.f_double_prime;
            real peak = site.occupancy * gaussian.norm * coefficient;
            if (peak != 0) add_to_planes(density, first, end, &gaussian, peak, &site, &grid);
        }
    }
}
