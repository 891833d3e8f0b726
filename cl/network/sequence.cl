// Runs small steps of a network in f32 one after another, in one work-item. On a CPU, a launch for each would take
// longer than the steps do.
//
// All loads and most stores are whole vectors, whatever a row's length. What a store spills past the row's end is
// overwritten later, or lands in the spare vector at the end of each array.
//
// `table` has a `Step`, then the struct of its kind and that kind's lists, then the next `Step`.

#define PIXELS 6
#define EACH_PIXEL UNROLL for (int p = 0; p < PIXELS; p++)
// The loop's bound is a constant, since POCL unrolls before it inlines.
#define EACH_VECTOR UNROLL for (int v = 0; v < 2; v++) if (v < vectors)
#define load_at(pointer) READ(float, pointer, 0)
#define store_at(pointer, value) WRITE(float, pointer, 0, value)

enum { DENSE, DEPTHWISE, POOL, RESAMPLE, MAP };

typedef struct {
    int kind;
    int arrays[INPUTS + 1];  // the numbers of the inputs' and the output's, or -1
    uint words;              // up to the next step
} Step;

// The biases follow it, and then zeros, which stand in for a pixel in the padding.
typedef struct {
    Pool window;
    int batch, filters;
    uint first_weight;  // its weights are [vector of filters][tap][channel][filter]; the last vector may be short
    float low, high;    // the outputs' bounds
} Layer;

typedef struct {
    Pool window;
    int batch, reduction;
} Pooling;

// `per_output` taps for each of `to` outputs follow it.
typedef struct {
    int outer, from, to, inner, per_output;
    float fill;
} Resampling;

typedef struct {
    Chain chain;
    uchar codes[MOST_STEPS];
    int axes;
    int may_spill;  // if the rows fill the output's array in order
} Mapping;

// Up to PIXELS outputs of one row. The arrays start at its image, or at its first output.
typedef struct {
    global const float *image, *weights, *bias, *residual;
    global float* output;
    int top, left[PIXELS], count;
    int2 rows;
} Tile;

// One or two vectors of filters from `filter` on. The rows of the window that lie in the padding are left out.
INLINE void convolve_tile(const Layer* layer, const Tile* tile, int filter, int vectors, bool is_depthwise) {
    const Pool* window = &layer->window;
    int width = window->size[1], columns = window->window[1], dilation = window->dilations[1];
    long channels = window->channels, tap_depth = is_depthwise ? 1 : channels;
    long depth = window->window[0] * columns * tap_depth;
    bool has_all_columns = tile->left[0] >= 0 && tile->left[PIXELS - 1] + (columns - 1) * dilation < width;
    // Where the input under a row of the window is adjacent, it is taken at once.
    int taps = has_all_columns && dilation == 1 && !is_depthwise ? columns : 1;

    lanes sums[PIXELS][2];
    global const float* weights[2];
    long step[2];
    EACH_VECTOR {
        int first = filter + v * WIDTH;
        step[v] = v + 1 < vectors ? WIDTH : min(WIDTH, layer->filters - first);
        weights[v] = tile->weights + first * depth + tile->rows.x * columns * tap_depth * step[v];
        EACH_PIXEL sums[p][v] = load_at(tile->bias + first);
    }
    for (int row = tile->rows.x; row < tile->rows.y; row++) {
        global const float* line =
            tile->image + (tile->top + row * window->dilations[0]) * width * channels + (is_depthwise ? filter : 0);
        for (int column = 0; column < columns; column += taps) {
            global const float* pixels[PIXELS];
            EACH_PIXEL pixels[p] = line + (tile->left[p] + column * dilation) * channels;
            if (!has_all_columns) EACH_PIXEL {
                if ((uint)(tile->left[p] + column * dilation) >= (uint)width) pixels[p] = tile->bias + layer->filters;
            }
#pragma unroll 1
            for (long d = 0; d < (is_depthwise ? 1 : taps * channels); d++) {
                EACH_VECTOR {
                    lanes filters = load_at(weights[v]);
                    EACH_PIXEL sums[p][v] += (is_depthwise ? load_at(pixels[p] + v * WIDTH) : pixels[p][d]) * filters;
                    weights[v] += step[v];
                }
            }
        }
    }
    EACH_PIXEL if (p < tile->count) EACH_VECTOR {
        int offset = p * layer->filters + filter + v * WIDTH;
        if (tile->residual) sums[p][v] += load_at(tile->residual + offset);
        store_at(tile->output + offset, clamped(sums[p][v], layer->low, layer->high));
    }
}

INLINE void convolve(global const Layer* stored, global float* output, global const float* input,
                     global const float* residual, global const float* weights, bool is_depthwise) {
    const Layer layer = *stored;
    const Pool* window = &layer.window;
    Tile tile = {input, weights + layer.first_weight, (global const float*)(stored + 1), residual, output};
    for (int n = 0; n < layer.batch; n++, tile.image += window->size[0] * window->size[1] * window->channels) {
        for (int y = 0; y < window->out_size[0]; y++) {
            tile.top = y * window->strides[0] - window->pads[0];
            tile.rows = taps_within(window, 0, tile.top, 0, window->size[0]);
            for (int x = 0; x < window->out_size[1]; x += PIXELS) {
                tile.count = min(PIXELS, window->out_size[1] - x);
                EACH_PIXEL tile.left[p] = (x + min(p, tile.count - 1)) * window->strides[1] - window->pads[1];
                // The last vector comes first, because it spills into the next pixel.
                int vectors = (layer.filters + WIDTH - 1) / WIDTH;
                if (vectors % 2) convolve_tile(&layer, &tile, --vectors * WIDTH, 1, is_depthwise);
                while (vectors > 0) convolve_tile(&layer, &tile, (vectors -= 2) * WIDTH, 2, is_depthwise);
                tile.output += tile.count * layer.filters;
                if (residual) tile.residual += tile.count * layer.filters;
            }
        }
    }
}

INLINE void pool(global const Pooling* stored, global float* output, global const float* input) {
    const Pool window = stored->window;
    int reduction = stored->reduction, channels = window.channels, batch = stored->batch;
    for (int n = 0; n < batch; n++, input += window.size[0] * window.size[1] * channels) {
        for (int y = 0; y < window.out_size[0]; y++) {
            int top = y * window.strides[0] - window.pads[0];
            int2 rows = taps_within(&window, 0, top, 0, window.size[0]);
            for (int x = 0; x < window.out_size[1]; x++, output += channels) {
                int left = x * window.strides[1] - window.pads[1];
                int2 columns = taps_within(&window, 1, left, 0, window.size[1]);
                float divisor = reduction == MEAN ? counted_taps(&window, top, left) : window.divisor;
                for (int channel = 0; channel < channels; channel += WIDTH) {
                    lanes total = reduction == LARGEST ? -INFINITY : 0;
                    for (int r = rows.x; r < rows.y; r++) {
                        int pixel = (top + r * window.dilations[0]) * window.size[1] + left;
#pragma unroll 1
                        for (int c = columns.x; c < columns.y; c++) {
                            lanes value = load_at(input + (pixel + c * window.dilations[1]) * channels + channel);
                            total = reduction == LARGEST ? LARGER(total, value) : total + value;
                        }
                    }
                    store_at(output + channel, reduction == LARGEST ? total : total / divisor);
                }
            }
        }
    }
}

INLINE void resample(global const Resampling* stored, global float* output, global const float* input) {
    const Resampling sizes = *stored;
    for (int i = 0; i < sizes.outer; i++, input += sizes.from * sizes.inner) {
        global const Tap* taps = (global const Tap*)(stored + 1);
        for (int j = 0; j < sizes.to; j++, taps += sizes.per_output, output += sizes.inner) {
            for (int k = 0; k < sizes.inner; k += WIDTH) {
                lanes sum = sizes.per_output == 1 ? sizes.fill : 0;
                for (int t = 0; t < sizes.per_output && taps[t].index >= 0; t++) {
                    lanes values = load_at(input + taps[t].index * sizes.inner + k);
                    sum = sizes.per_output == 1 ? values : sum + taps[t].weight * values;
                }
                store_at(output + k, sum);
            }
        }
    }
}

// The first `count` lanes are from `first` on, `stride` apart.
INLINE lanes load_strided(global const float* first, long stride, int count) {
    if (stride == 1) return load_at(first);
    Lanes values = {(lanes)*first};
#pragma unroll 1
    for (int i = 1; i < count && stride != 0; i++) values.lane[i] = first[i * stride];
    return values.all;
}

INLINE void map_row(const Mapping* map, global float* const rows[INPUTS + 1]) {
    long length = map->chain.lengths[0], in_stride = map->chain.strides[0][0], stride = map->chain.strides[OUTPUT][0];
    for (long column = 0; column < length; column += WIDTH) {
        int count = min(length - column, (long)WIDTH);
        lanes x = load_strided(rows[0] + column * in_stride, in_stride, count);
#pragma unroll 1
        for (int s = 0; s < MOST_STEPS && map->codes[s] != 0; s++) {
            int input = map->codes[s] / 32;
            lanes y = map->chain.constants[s][0];
            if (input < INPUTS) {
                long own = map->chain.strides[input][0];
                y = load_strided(rows[input] + column * own, own, count);
            }
            x = apply(map->codes[s] % 32 - 1, x, y, map->chain.constants[s][1]);
        }
        global float* target = rows[OUTPUT] + column * stride;
        if (map->may_spill || (stride == 1 && count == WIDTH)) {
            store_at(target, x);
        } else {
            Lanes values = {x};
            UNROLL for (int i = 0; i < WIDTH; i++) if (i < count) target[i * stride] = values.lane[i];
        }
    }
}

INLINE void map(global const Mapping* stored, global float* rows[INPUTS + 1]) {
    const Mapping map = *stored;
    uint index[MOST_AXES] = {0};
    UNROLL for (int array = 0; array <= INPUTS; array++) rows[array] += map.chain.offsets[array];
    for (int axis = 0; axis < map.axes;) {
        map_row(&map, rows);
        for (axis = 1; axis < map.axes; axis++) {
            bool carries = ++index[axis] == map.chain.lengths[axis];
            long moves = carries ? 1 - (long)index[axis] : 1;
            UNROLL for (int array = 0; array <= INPUTS; array++) rows[array] += moves * map.chain.strides[array][axis];
            if (!carries) break;
            index[axis] = 0;
        }
    }
}

#define FOUR(each, name) each(name##0), each(name##1), each(name##2), each(name##3)
#define SIXTEEN(each, name) FOUR(each, name##0), FOUR(each, name##1), FOUR(each, name##2), FOUR(each, name##3)
#define EACH_ARRAY(each) SIXTEEN(each, array0), SIXTEEN(each, array1)
#define PARAMETER(name) global float* name
#define NAME(name) name

// The steps are those from word `first` of the table up to word `end`.
kernel void run_sequence(global const uint* table, uint first, uint end, global const float* weights,
                         EACH_ARRAY(PARAMETER)) {
    global float* arrays[] = {EACH_ARRAY(NAME)};
    while (first < end) {
        global const Step* step = (global const Step*)(table + first);
        global const void* rest = step + 1;
        global float* own[INPUTS + 1];
        for (int i = 0; i <= INPUTS; i++) own[i] = step->arrays[i] < 0 ? (global float*)0 : arrays[step->arrays[i]];
        switch (step->kind) {
            case DENSE: convolve(rest, own[OUTPUT], own[0], own[1], weights, false); break;
            case DEPTHWISE: convolve(rest, own[OUTPUT], own[0], own[1], weights, true); break;
            case POOL: pool(rest, own[OUTPUT], own[0]); break;
            case RESAMPLE: resample(rest, own[OUTPUT], own[0]); break;
            default: map(rest, own);
        }
        first += step->words;
    }
}
