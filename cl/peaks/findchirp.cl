// FINDCHIRP for a batch on which a walk of select.cl gave up, since the peaks did not rise for many blocks.
//
// A survivor is a loud sample with no louder one in the window after it. The rule emits the first survivor, then the
// first survivor past that one's window, and so on. So all that a block passes to the next is the place at which the
// search resumes, and each block is a map from place to place:
//
//   mark_survivors  marks the survivors in a bitmap, from which `resume` reads a block's map
//   compose_maps    tabulates the maps of FAN blocks at level 1, of FAN of those at level 2, and so on
//   emit_survivors  finds by these tables where the search enters each FAN blocks, and follows it through them
//
// At worst, on any series, the work is three reads of each sample and about one look-up for each. The longest path is
// those reads for one chunk, the peaks of two blocks' chunks, and 2 FAN look-ups for each of log_FAN(blocks) levels.
//
// A place numbers a bit in a block's bitmap. Each chunk has its own words there, and at least one spare bit after its
// last sample. A word is a uint2:
//
//   x  32 marks, the earliest in the top bit
//   y  the place of the block's next survivor after this word; if there is none, a place that no mark follows
//
// Defines:
//   FAN_BITS  the logarithm of FAN

#define FAN (1u << FAN_BITS)

INLINE uint chunk_places(Layout layout) { return (layout.chunk_length / 32 + 1) * 32; }

// The places at which a search can resume, which include the one after the block's last sample.
INLINE uint block_places(Layout layout) {
    return (layout.chunks_per_block - 1) * chunk_places(layout) + layout.chunk_length + 1;
}

// Marks the samples that are louder than `bound`, and that no later one of the `count` exceeds. `next` is y of the last
// word. Returns the least power that it marked.
INLINE Power mark_unbeaten(global uint2* words, uint places, uint first_place, global const float2* samples, uint count,
                           Power bound, uint next) {
    Power least = UINT_MAX;
    for (uint word = places / 32; word-- > 0;) {
        uint2 marked = (uint2)(0, next);
        for (uint i = min(32 * word + 32, count); i-- > 32 * word;) {
            Power power = power_of(samples[i]);
            if (power > bound) {
                marked.x |= 0x80000000u >> i % 32;
                bound = power - 1, least = min(least, power), next = first_place + i;
            }
        }
        words[word] = marked;
    }
    return least;
}

// Clears the marks of the samples that one of `rivals` exceeds. The window of sample i ends with rival i.
INLINE void unmark_beaten(global uint2* words, global const float2* samples, uint count, global const float2* rivals,
                          uint rival_count) {
    Power loudest = 0;
    for (uint word = 0; 32 * word < count; word++) {
        uint marks = words[word].x;
        for (uint i = 32 * word; i < min(32 * word + 32, count); i++) {
            if (i < rival_count) loudest = max(loudest, power_of(rivals[i]));
            uint bit = 0x80000000u >> i % 32;
            if ((marks & bit) && loudest > power_of(samples[i])) marks ^= bit;
        }
        words[word].x = marks;
    }
}

// One work-item for each chunk. A sample's window is the rest of its chunk, the next chunks_per_block - 1 chunks, and
// the beginning of the one after those. It reads no quiet chunk. Without `peaks`, a block is one chunk.
kernel void mark_survivors(global uint2* restrict words, global const Peak* restrict peaks,
                           global const float2* restrict series, Layout layout, global const Power* restrict thresholds,
                           Power threshold) {
    uint chunk = get_global_id(0), parts = layout.chunks_per_block, part = chunk % parts, places = chunk_places(layout);
    if (chunk >= chunk_count(layout)) return;
    Span span = chunk_span(layout, chunk);
    bool has_next_block = chunk / parts % layout.blocks + 1 < layout.blocks;

    // If any sample in the block's later chunks survives, their peak is the first that does.
    Power loudest = 0;
    uint next = (part + 1) * places - 1;
    for (uint later = 1; later < (has_next_block ? parts : parts - part); later++) {
        Peak peak = peaks[chunk + later];
        if (peak.power > loudest && part + later < parts)
            next = (part + later) * places + peak.index - (span.begin + later * layout.chunk_length);
        loudest = max(loudest, peak.power);
    }
    Power bound = max(row_threshold(thresholds, threshold, span.row), max(loudest, 1u) - 1);
    uint count = peaks && peaks[chunk].power <= bound ? 0 : span.end - span.begin;

    global const float2* samples = searched_row(series, layout, span.row);
    words += (size_t)chunk * (places / 32);
    Power least = mark_unbeaten(words, places, part * places, samples + span.begin, count, bound, next);
    if (!has_next_block || (peaks ? peaks[chunk + parts].power : UINT_MAX) <= least) return;
    Span rivals = chunk_span(layout, chunk + parts);
    unmark_beaten(words, samples + span.begin, count, samples + rivals.begin, rivals.end - rivals.begin);
}

// Where the search resumes in the next block, if it enters `block` of the batch at `place`: one place after the
// survivor that it emits, or 0 if it finds none.
INLINE uint resume(global const uint2* words, Layout layout, uint block, uint place) {
    words += (size_t)block * (layout.chunks_per_block * chunk_places(layout) / 32);
    uint2 word = words[place / 32];
    uint marks = word.x << place % 32;
    if (marks == 0) {
        place = word.y;
        marks = words[place / 32].x << place % 32;
    }
    return marks == 0 ? 0 : place + clz(marks) + 1;
}

// The maps of a row at a level. Only those that a block follows are needed.
INLINE uint map_count(Layout layout, uint level) { return (layout.blocks - 1) >> FAN_BITS * level; }

// Where a table begins. They are ordered by level, by row and by number, and each has an entry for each place.
INLINE size_t map_start(Layout layout, uint level, uint row, uint number) {
    uint before = row * map_count(layout, level) + number;
    for (uint lower = 1; lower < level; lower++) before += layout.rows * map_count(layout, lower);
    return (size_t)before * block_places(layout);
}

// Takes `place` through `count` maps of a level, from number `first`.
INLINE uint follow(global const uint* maps, Layout layout, uint level, uint row, uint first, uint count, uint place) {
    size_t start = map_start(layout, level, row, first);
    for (uint i = 0; i < count; i++, start += block_places(layout)) place = maps[start + place];
    return place;
}

// One work-item for each entry of the level's tables.
kernel void compose_maps(global uint* maps, global const uint2* restrict words, Layout layout, uint level) {
    uint count = map_count(layout, level), table = get_global_id(0) / block_places(layout);
    uint row = table / count, first = table % count * FAN;
    uint place = get_global_id(0) - (size_t)table * block_places(layout);
    if (row >= layout.rows) return;
    if (level == 1) {
        for (uint i = 0; i < FAN; i++) place = resume(words, layout, row * layout.blocks + first + i, place);
    } else {
        place = follow(maps, layout, level - 1, row, first, FAN, place);
    }
    maps[map_start(layout, level, 0, 0) + get_global_id(0)] = place;
}

// One work-item for each FAN blocks of a row.
kernel void emit_survivors(global uint4* triggers, uint capacity, global const uint* restrict maps,
                           global const uint2* restrict words, global const float2* restrict series, Layout layout,
                           uint levels) {
    uint per_row = map_count(layout, 1) + 1, number = (uint)get_global_id(0) / per_row;
    uint first = (uint)get_global_id(0) % per_row * FAN, place = 0;
    if (number >= layout.rows) return;
    // Each digit of `first`, in base FAN, counts the maps of one level that lie before it.
    for (uint level = levels; level > 0; level--) {
        uint before = first >> FAN_BITS * level;
        place = follow(maps, layout, level, number, before - before % FAN, before % FAN, place);
    }
    Row row = open_row(series, 0, layout, number, 0);
    for (uint block = first; block < min(first + FAN, layout.blocks); block++) {
        place = resume(words, layout, number * layout.blocks + block, place);
        if (place == 0) continue;
        uint part = (place - 1) / chunk_places(layout), offset = (place - 1) % chunk_places(layout);
        emit(triggers, capacity, &row, block * layout.window + part * layout.chunk_length + offset);
    }
}
