/* Byte shuffles for each pattern of eight mask bits. Lanes that a pattern does not fill have their top bit
 * set. */
#ifndef WN_CPU_SELECT_SHUFFLES_H
#define WN_CPU_SELECT_SHUFFLES_H

#include <stdint.h>

typedef struct wn_shuffles {
    _Alignas(64) uint8_t singles[256][8];
    /* The same with each lane split in two; its first 16 rows serve four lanes of 64 bits. */
    uint8_t pairs[256][16];
} wn_shuffles;

/* One brings the selected lanes to the front, and the other sends them back. Fixed at load time. */
extern wn_shuffles wn_compressing, wn_expanding;

/* 0, 1, 2, ...: compressing these gives the positions of set bits. Fixed at load time. */
enum { WN_RAMP_LENGTH = 512 };
extern uint16_t wn_ramp[WN_RAMP_LENGTH];

#endif
