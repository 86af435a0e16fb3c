/* The loops of the bitmap kernels, which choose for each word: skip it, copy it, walk its bits or use
 * vectors. The file that includes this defines the vector steps declared here, each for one whole word. */
#ifndef WN_CPU_SELECT_KERNELS_BIT_LOOPS_H
#define WN_CPU_SELECT_KERNELS_BIT_LOOPS_H

#include "cpu/iterator/kernels/widths.h"
#include "cpu/select/kernels/bits.h"

typedef enum bit_action { COMPRESS, EXPAND, FILL } bit_action;

/* A step may touch up to this many dense elements past its own. */
WN_SPECIALISED int overrun(int width);
/* Words with at most this many bits are quicker to walk. */
WN_SPECIALISED int walk_limit(void);
WN_SPECIALISED uint64_t pack_word(const char *values, int width, uint64_t significant);
WN_SPECIALISED void compress_word(char *dense, const char *spaced, uint64_t word, int width);
WN_SPECIALISED void expand_word(char *spaced, const char *dense, uint64_t word, int width);
WN_SPECIALISED void fill_word(char *spaced, uint64_t pattern, uint64_t word, int width);

/* Hardware prefetchers stop at each page, and lose track when loads come in bursts. */
enum { PREFETCH_BYTES = 2048 };

/* So few bytes are likely to be in the core's own cache, where several stripes only cost. */
enum { CACHED_BYTES = 256 << 10 };

enum {
    STAGE_BYTES = 8192,
    /* Staged bytes leave in batches, soon enough that loads and stores overlap in memory, yet so far behind
     * that the overlapping stores which made them have landed. */
    BATCH_BYTES = 512,
    LAG_BYTES = 256
};

WN_SPECIALISED uint64_t pack_some(const char *values, int64_t count, int width, uint64_t significant) {
    uint64_t word = 0;
    int64_t i = 0;
    for (; width == 1 && i + 8 <= count; i += 8) word |= wn_nonzero_bytes(wn_lane(values + i, 0, 8)) << i;
    for (; i < count; i++) word |= (uint64_t)((wn_lane(values, i, width) & significant) != 0) << i;
    return word;
}

/* Each stripe takes so many `blocks`. */
WN_SPECIALISED void pack_stripes(uint64_t *words, int64_t *counts, const char *values, int64_t blocks,
                                 int width, uint64_t significant) {
    for (int64_t block = 0; block < blocks; block++) {
        int totals[WN_STRIPES] = {0};
#pragma GCC unroll 1
        for (int64_t w = block * WN_BLOCK_WORDS; w < (block + 1) * WN_BLOCK_WORDS; w++) {
            for (int s = 0; s < WN_STRIPES; s++) {
                int64_t at = w + s * blocks * WN_BLOCK_WORDS;
                totals[s] += wn_popcount(words[at] = pack_word(values + at * 64 * width, width, significant));
            }
        }
        for (int s = 0; s < WN_STRIPES; s++) counts[block + s * blocks] = totals[s];
    }
}

WN_SPECIALISED void pack_words(uint64_t *words, int64_t *counts, const char *values, int64_t count, int width,
                               uint64_t significant) {
    if (count * width > CACHED_BYTES) {
        int64_t blocks = count / WN_BLOCK_BITS / WN_STRIPES, done = blocks * WN_STRIPES;
        pack_stripes(words, counts, values, blocks, width, significant);
        words += done * WN_BLOCK_WORDS, counts += done, values += done * WN_BLOCK_BITS * width;
        count -= done * WN_BLOCK_BITS;
    }
    for (; count > 0; count -= WN_BLOCK_BITS) {
        int64_t whole = wn_min(count / 64, WN_BLOCK_WORDS), total = 0;
#pragma GCC unroll 2
        for (int64_t w = 0; w < whole; w++, values += 64 * width) {
            for (int line = 0; line < width; line++)
                wn_prefetch(values, PREFETCH_BYTES + line * WN_CACHE_LINE);
            total += wn_popcount(*words++ = pack_word(values, width, significant));
        }
        if (count < WN_BLOCK_BITS && count % 64)
            total += wn_popcount(*words = pack_some(values, count % 64, width, significant));
        *counts++ = total;
    }
}

static void pack(uint64_t *words, int64_t *counts, const void *values, int64_t count, int width,
                 uint64_t significant) {
    switch (width) {
    case 1: pack_words(words, counts, values, count, 1, significant); break;
    case 2: pack_words(words, counts, values, count, 2, significant); break;
    case 4: pack_words(words, counts, values, count, 4, significant); break;
    default: pack_words(words, counts, values, count, 8, significant);
    }
}

static void count_blocks(int64_t *counts, const uint64_t *words, int64_t blocks) {
    for (int64_t block = 0; block < blocks; block++) {
        int total = 0;
        for (int w = 0; w < WN_BLOCK_WORDS; w++) total += wn_popcount(words[block * WN_BLOCK_WORDS + w]);
        counts[block] = total;
    }
}

/* What an action works on. `value` is FILL's pattern. If there is a `beyond`,
 * `dense` is only a stage on the way there. */
typedef struct bit_operands {
    char *dense, *spaced;
    uint64_t value;
    char *beyond;
} bit_operands;

WN_SPECIALISED int64_t send_lines(bit_operands on, int64_t sent, int64_t bytes) {
    for (int64_t i = 0; i + WN_CACHE_LINE <= bytes; i += WN_CACHE_LINE, sent += WN_CACHE_LINE)
        wn_bypass_line(on.beyond + sent, on.dense + sent);
    return sent;
}

/* Takes the word's lowest `count` bits, whose dense elements start at `done`, and returns the last one's
 * position. */
WN_SPECIALISED int64_t walk_word(bit_action action, bit_operands on, int64_t done, int64_t first,
                                 uint64_t word, int64_t count, int width) {
    int64_t position = first;
    for (int64_t i = done; i < done + count; i++, word &= word - 1) {
        position = first + __builtin_ctzll(word);
        switch (action) {
        case COMPRESS: wn_set_lane(on.dense, i, width, wn_lane(on.spaced, position, width)); break;
        case EXPAND: wn_set_lane(on.spaced, position, width, wn_lane(on.dense, i, width)); break;
        default: wn_set_lane(on.spaced, position, width, on.value);
        }
    }
    return position;
}

WN_SPECIALISED void full_word(bit_action action, bit_operands on, int64_t done, int64_t first, int width) {
    if (action == COMPRESS || action == EXPAND) {
        char *dense = on.dense + done * width, *spaced = on.spaced + first * width;
        for (int i = 0; i < 64 * width; i += 32)
            wn_move32((action == COMPRESS ? dense : spaced) + i, (action == COMPRESS ? spaced : dense) + i);
    } else {
        for (int i = 0; i < 8 * width; i++) wn_set_lane(on.spaced + first * width, i, 8, on.value);
    }
}

WN_SPECIALISED void vector_word(bit_action action, bit_operands on, int64_t done, int64_t first,
                                uint64_t word, int width) {
    switch (action) {
    case COMPRESS: compress_word(on.dense + done * width, on.spaced + first * width, word, width); break;
    case EXPAND: expand_word(on.spaced + first * width, on.dense + done * width, word, width); break;
    default: fill_word(on.spaced + first * width, on.value, word, width);
    }
}

/* Only a full block is worth a branch: among nearly full words, the full ones cannot be predicted. */
WN_SPECIALISED void whole_word(bit_action action, bit_operands on, int64_t done, int64_t first, uint64_t word,
                               bool in_full_block, int width) {
    int count = wn_popcount(word);
    if (count <= walk_limit()) {
        walk_word(action, on, done, first, word, count, width);
    } else {
        for (int line = 0; line < width; line++)
            wn_prefetch(on.spaced, first * width + PREFETCH_BYTES + line * WN_CACHE_LINE);
        if (in_full_block) {
            full_word(action, on, done, first, width);
        } else {
            vector_word(action, on, done, first, word, width);
        }
    }
}

/* Steps over empty blocks by their ranks. A set bit must follow. */
WN_SPECIALISED int64_t next_used_word(const int64_t *ranks, int64_t w) {
    if (w % WN_BLOCK_WORDS != 0) return w;
    int64_t block = w / WN_BLOCK_WORDS;
    while (ranks[block + 1] == ranks[block]) block++;
    return block * WN_BLOCK_WORDS;
}

WN_SPECIALISED int64_t run_span(bit_action action, bit_operands on, wn_bit_span span, int width) {
    const uint64_t *words = span.map->data;
    const int64_t *ranks = span.map->ranks;
    int64_t w = span.first / 64, done = 0, sent = 0, last = span.first - 1;
    if (span.first % 64 != 0) {
        uint64_t word = words[w] & UINT64_MAX << span.first % 64;
        done = wn_min(wn_popcount(word), span.count);
        last = walk_word(action, on, 0, w++ * 64, word, done, width);
    }
    /* While bits remain after a word, it is not the last, so all of its 64 elements exist. */
    int64_t roomy = span.count - (action == FILL ? 1 : overrun(width));
    for (bool has_room = done < roomy; has_room;) {
        w = next_used_word(ranks, w);
        int64_t block = w / WN_BLOCK_WORDS, end = (block + 1) * WN_BLOCK_WORDS;
        bool is_full = ranks[block + 1] - ranks[block] == WN_BLOCK_BITS;
        for (; w < end; w++) {
            uint64_t word = words[w];
            has_room = done + wn_popcount(word) <= roomy;
            if (!has_room) break;
            whole_word(action, on, done, w * 64, word, is_full, width);
            done += wn_popcount(word);
            if (on.beyond && done * width - sent >= BATCH_BYTES + LAG_BYTES)
                sent = send_lines(on, sent, BATCH_BYTES);
        }
    }
    for (; done < span.count; w++) {
        w = next_used_word(ranks, w);
        int64_t count = wn_min(wn_popcount(words[w]), span.count - done);
        if (count == 64) {
            full_word(action, on, done, w * 64, width);
            last = w * 64 + 63;
        } else {
            last = walk_word(action, on, done, w * 64, words[w], count, width);
        }
        done += count;
    }
    if (on.beyond) {
        sent = send_lines(on, sent, done * width - sent);
        memcpy(on.beyond + sent, on.dense + sent, (size_t)(done * width - sent));
    }
    return last + 1;
}

WN_SPECIALISED int64_t run_any_span(bit_action action, bit_operands on, wn_bit_span span, int width) {
    switch (width) {
    case 1: return run_span(action, on, span, 1);
    case 2: return run_span(action, on, span, 2);
    case 4: return run_span(action, on, span, 4);
    default: return run_span(action, on, span, 8);
    }
}

static int64_t compress(char *dense, const char *spaced, wn_bit_span span, int width) {
    return run_any_span(COMPRESS, (bit_operands){dense, (char *)spaced, 0, NULL}, span, width);
}

static int64_t compress_bypassing(char *dense, const char *spaced, wn_bit_span span, int width) {
    _Alignas(WN_CACHE_LINE) char stage[STAGE_BYTES];
    for (int64_t done = 0, total = span.count; done < total; done += span.count) {
        span.count = wn_min(STAGE_BYTES / width, total - done);
        span.first = run_any_span(COMPRESS, (bit_operands){stage, (char *)spaced, 0, dense + done * width},
                                  span, width);
    }
    return span.first;
}

static int64_t expand(char *spaced, const char *dense, wn_bit_span span, int width) {
    return run_any_span(EXPAND, (bit_operands){(char *)dense, spaced, 0, NULL}, span, width);
}

/* Each stripe takes so many `blocks`, of which every element must exist. */
WN_SPECIALISED void fill_stripes(char *spaced, uint64_t pattern, const wn_map *map, int64_t first,
                                 int64_t blocks, int width) {
    const uint64_t *words = map->data;
    bit_operands on = {NULL, spaced, pattern, NULL};
    for (int64_t block = first; block < first + blocks; block++) {
        int64_t counts[WN_STRIPES];
        for (int s = 0; s < WN_STRIPES; s++)
            counts[s] = map->ranks[block + s * blocks + 1] - map->ranks[block + s * blocks];
#pragma GCC unroll 1
        for (int64_t w = block * WN_BLOCK_WORDS; w < (block + 1) * WN_BLOCK_WORDS; w++) {
            for (int s = 0; s < WN_STRIPES; s++) {
                int64_t at = w + s * blocks * WN_BLOCK_WORDS;
                if (counts[s] == WN_BLOCK_BITS) full_word(FILL, on, 0, at * 64, width);
                if (counts[s] % WN_BLOCK_BITS != 0) vector_word(FILL, on, 0, at * 64, words[at], width);
            }
        }
    }
}

/* Fills most of a long span that starts at a block, and moves the span past that. */
static void fill_long_span(char *spaced, uint64_t pattern, wn_bit_span *span, int width) {
    const int64_t *ranks = span->map->ranks + span->first / WN_BLOCK_BITS;
    int64_t blocks = 0;
    while (ranks[blocks + 1] - ranks[0] < span->count) blocks++;
    blocks /= WN_STRIPES;
    if (blocks * WN_BLOCK_BITS * width < WN_STRIPE_GAP) return;
    int64_t first = span->first / WN_BLOCK_BITS;
    switch (width) {
    case 1: fill_stripes(spaced, pattern, span->map, first, blocks, 1); break;
    case 2: fill_stripes(spaced, pattern, span->map, first, blocks, 2); break;
    case 4: fill_stripes(spaced, pattern, span->map, first, blocks, 4); break;
    default: fill_stripes(spaced, pattern, span->map, first, blocks, 8);
    }
    span->first += WN_STRIPES * blocks * WN_BLOCK_BITS;
    span->count -= ranks[WN_STRIPES * blocks] - ranks[0];
}

static int64_t fill_span(char *spaced, uint64_t pattern, wn_bit_span span, int width) {
    return run_any_span(FILL, (bit_operands){NULL, spaced, pattern, NULL}, span, width);
}

static int64_t fill(char *spaced, const void *value, wn_bit_span span, int width) {
    uint64_t pattern = wn_repeated(value, width);
    if (span.count * width >= WN_STRIPE_GAP && span.map->limit * width > CACHED_BYTES) {
        const uint64_t *words = span.map->data;
        int64_t start = wn_ceil_div(span.first, WN_BLOCK_BITS) * WN_BLOCK_BITS, head = 0;
        for (int64_t w = span.first / 64; w < start / 64; w++)
            head += wn_popcount(words[w] >> (w == span.first / 64 ? span.first % 64 : 0));
        fill_span(spaced, pattern, (wn_bit_span){span.map, span.first, head}, width);
        span = (wn_bit_span){span.map, start, span.count - head};
        fill_long_span(spaced, pattern, &span, width);
    }
    return fill_span(spaced, pattern, span, width);
}

#endif
