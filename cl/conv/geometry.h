// A convolution's sizes, and offsets into its arrays. An offset within an image fits an int; the batch needs size_t.
// A tap is one row and column of a filter. A layer's depth is the number of products in an output: taps times channels.
//
// Defines:
//   CHANNELS_LAST                 1 for NHWC, 0 for NCHW
//   FILTER_SIZE_Y, FILTER_SIZE_X  the filter's rows and columns, in kernels that are compiled for one size

typedef struct {
    int batch, channels, height, width;
    int filters, out_height, out_width;
    int stride_y, stride_x, dilation_y, dilation_x, pad_top, pad_left;
    int group_channels, group_filters;
} Geometry;

#define TAPS (FILTER_SIZE_Y * FILTER_SIZE_X)

// The distance between neighbouring channels, and between neighbouring pixels.
#define CHANNEL_STEP(plane) (CHANNELS_LAST ? 1 : (plane))
#define PIXEL_STEP(channels) (CHANNELS_LAST ? (channels) : 1)

INLINE size_t input_image(Geometry g, int n) { return (size_t)n * (g.channels * g.height * g.width); }

INLINE size_t output_image(Geometry g, int n) { return (size_t)n * (g.filters * g.out_height * g.out_width); }

INLINE int input_offset(Geometry g, int channel, int y, int x) {
    return channel * CHANNEL_STEP(g.height * g.width) + (y * g.width + x) * PIXEL_STEP(g.channels);
}

// `pixel` is y * out_width + x.
INLINE int output_offset(Geometry g, int filter, int pixel) {
    return filter * CHANNEL_STEP(g.out_height * g.out_width) + pixel * PIXEL_STEP(g.filters);
}

// Negative coordinates turn into large unsigned ones, so one comparison checks both sides.
INLINE bool is_inside(Geometry g, int y, int x) { return (uint)y < (uint)g.height && (uint)x < (uint)g.width; }
