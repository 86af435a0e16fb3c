/* winnow's C API: a tensor engine in which indexing never copies. It knows nothing of Lua.
 *
 * - Positions and dimensions start at 1, negative ones count from the end, and ranges include both ends.
 * - A function that fails returns NULL or false, leaves its reason in the context and changes no tensor.
 *   Given a NULL tensor it fails too and keeps the earlier reason, so a chain of calls needs one check.
 * - A returned tensor belongs to the caller, who gives it to wn_release. Arguments are only borrowed.
 * - One thread at a time uses a context. Any thread may read, retain or release a tensor. */
#ifndef WINNOW_H
#define WINNOW_H

#include "winnow/codebook.h"
#include "winnow/context.h"
#include "winnow/create.h"
#include "winnow/dlpack.h"
#include "winnow/elementwise.h"
#include "winnow/files.h"
#include "winnow/lazy.h"
#include "winnow/matmul.h"
#include "winnow/norm.h"
#include "winnow/order.h"
#include "winnow/packed.h"
#include "winnow/reduce.h"
#include "winnow/select.h"
#include "winnow/stream.h"
#include "winnow/tensor.h"
#include "winnow/types.h"
#include "winnow/view.h"
#include "winnow/write.h"

#endif
