/* The tables are filled here, outside kernels/, because this runs on every CPU. */
#include "cpu/select/shuffles.h"

#include <string.h>

wn_shuffles wn_compressing, wn_expanding;
_Alignas(64) uint16_t wn_ramp[WN_RAMP_LENGTH];

static void route(wn_shuffles *table, int pattern, int to, int from) {
    table->singles[pattern][to] = (uint8_t)from;
    table->pairs[pattern][2 * to] = (uint8_t)(2 * from);
    table->pairs[pattern][2 * to + 1] = (uint8_t)(2 * from + 1);
}

__attribute__((constructor(101))) static void fill_tables(void) {
    for (int i = 0; i < WN_RAMP_LENGTH; i++) wn_ramp[i] = (uint16_t)i;
    memset(&wn_compressing, 0x80, sizeof wn_compressing);
    memset(&wn_expanding, 0x80, sizeof wn_expanding);
    for (int pattern = 0; pattern < 256; pattern++) {
        for (int lane = 0, rank = 0; lane < 8; lane++) {
            if (!(pattern >> lane & 1)) continue;
            route(&wn_compressing, pattern, rank, lane);
            route(&wn_expanding, pattern, lane, rank++);
        }
    }
}
