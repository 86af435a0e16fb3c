/* Reading JSON, in which models keep their settings and tokenizers. */
#ifndef VM_JSON_H
#define VM_JSON_H

#include "binding.h"

void vm_open_json(vm_module *module);

#endif
