/* Finding one entry of a bitmap takes a search. Where many positions share each entry, one walk over the
 * bitmap lists them all first, and kernels read the list as they would an index. */
#ifndef WN_CUDA_SELECT_LISTING_CUH
#define WN_CUDA_SELECT_LISTING_CUH

#include "runtime/runtime.cuh"

/* With rows this long, the list is a small share of what is read through it. */
constexpr int64_t LONG_ROW = 16;

class Listings {
  public:
    /* Gives the array lists for its bitmaps that have `least_row` positions or more to an entry, if that is
     * worth a launch. They last as long as this does. */
    bool replace_bitmaps(wn_context *cx, wn_array *array, int64_t least_row = LONG_ROW);

  private:
    enum { MOST = WN_MAX_TERMS };
    Scratch<uint32_t> lists[MOST];
    wn_map bitmaps[MOST];
    int count = 0;
};

#endif
