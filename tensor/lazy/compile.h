/* From an expression to the program that computes it. */
#ifndef WN_LAZY_COMPILE_H
#define WN_LAZY_COMPILE_H

#include "core/program.h"
#include "lazy/expression.h"

/* The program borrows the graph's leaves. It must be released even if this fails. */
bool wn_compile(wn_context *cx, wn_program *program, const wn_graph *graph);
void wn_program_release(wn_program *program);

#endif
