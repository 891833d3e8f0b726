// Copies the input with a reflected or replicated border. The convolution then runs on the copy, without padding.
// A row has `pixel_step` values for each pixel: all channels in NHWC, one in NCHW. A work-item writes WIDTH values.
//
// Defines:
//   INPUT     the type of the input
//   BITS      the unsigned integer of the same size
//   REFLECTS  1 to reflect, 0 to replicate

// The row or column that a coordinate takes its value from. A reflected border is narrower than the image.
INLINE int source_of(int coordinate, int extent) {
    if (!REFLECTS) return clamp(coordinate, 0, extent - 1);
    return coordinate < 0 ? -coordinate : min(coordinate, 2 * (extent - 1) - coordinate);
}

kernel void pad_input(global INPUT* restrict padded, global const INPUT* restrict input, int items, int pixel_step,
                      int height, int width, int padded_height, int padded_width, int top, int left) {
    if (get_global_id(0) >= items) return;
    uint length = padded_width * pixel_step, vectors = (length + WIDTH - 1) / WIDTH;
    uint row = (uint)get_global_id(0) / vectors, first = (uint)get_global_id(0) % vectors * WIDTH;
    size_t source_row = (size_t)(row / padded_height) * height + source_of((int)(row % padded_height) - top, height);
    global const BITS* source = (global const BITS*)input + source_row * (width * pixel_step);
    global BITS* target = (global BITS*)padded + (size_t)row * length;

    uint start = left * pixel_step;
    if (first >= start && first + WIDTH <= start + width * pixel_step) {
        store_lanes(load_lanes(source + (first - start)), target + first);
        return;
    }
    for (uint i = first; i < min(first + WIDTH, length); i++) {
        target[i] = source[source_of((int)(i / pixel_step) - left, width) * pixel_step + i % pixel_step];
    }
}
