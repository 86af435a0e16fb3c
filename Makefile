# `make` builds; `make help` lists the rest. Each topic's targets are in scripts/dev/make/.

BUILD ?= build
CFLAGS ?= -O2 -g
# Checks to build with, such as address,undefined. Give such a build a BUILD folder of its own.
SANITIZE ?=
WERROR ?=
# V=1 prints each command in full.
V ?=

NVCC ?= $(shell command -v nvcc || ls /usr/local/cuda/bin/nvcc 2>/dev/null)
# $(call nvcc_says,NAME) is one of the settings that nvcc works with, wherever it was called from.
nvcc_says = $(shell $(NVCC) --dryrun -x cu /dev/null 2>&1 | sed -n 's/^.\$$ $(1)=//p' | tr -d '"')
CUDA_HOME := $(or $(CUDA_HOME),$(if $(NVCC),$(abspath $(call nvcc_says,TOP))))

PKG_CONFIG ?= pkg-config
LUA ?= lua5.4
VERSION := $(shell sed -n 's/.*define WN_VERSION "\(.*\)"/\1/p' tensor/winnow/types.h)
CORES := $(shell nproc 2>/dev/null || echo 1)
comma := ,

SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# Contraction is off so that every instruction set rounds alike. Tiles are read as several types.
PROJECT_CFLAGS = -std=c11 -D_GNU_SOURCE -Itensor -fPIC -fvisibility=hidden -fno-semantic-interposition -pthread \
  -ffp-contract=off -fno-math-errno -fno-strict-aliasing -Wall -Wextra -Wshadow -Wvla $(if $(WERROR),-Werror)
COMPILE = $(CC) $(PROJECT_CFLAGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)

# $(call brief,WORD[,FILE]) before a command prints one short line in its place, or none under `make -s`.
IS_SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
brief = $(if $(filter 1,$(V)),,@$(if $(IS_SILENT),,printf '  %-7s %s\n' $(1) '$(or $(2),$@)';))

.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include scripts/dev/make/setup.mk

# The rules depend on what is installed, so goals that follow `setup` are left to a make that starts after it.
AFTER_SETUP := $(if $(filter setup,$(MAKECMDGOALS)),$(filter-out setup,$(MAKECMDGOALS)))
ifneq ($(AFTER_SETUP),)

.PHONY: $(AFTER_SETUP) after-setup
$(AFTER_SETUP): after-setup
	@:
after-setup: setup
	@echo "Building with $(CORES) jobs; this takes a few minutes the first time."
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(CORES)) all
	@$(MAKE) --no-print-directory $(AFTER_SETUP)

else

.PHONY: all clean help

all: ## Build the interpreter, the module, the libraries and, where nvcc works, the CUDA plug-in

# 1 where the toolkit can build the plug-in. CUDA=0 leaves it out even then.
ifeq ($(origin CUDA),undefined)
NEEDS_NO_BUILD := $(if $(filter-out clean help,$(or $(MAKECMDGOALS),all)),,yes)
CUDA := $(if $(NEEDS_NO_BUILD),0,$(shell sh scripts/dev/make/cuda_trial.sh $(BUILD) $(NVCC)))
endif

# The other topics use what these define.
FIRST_TOPICS = $(addprefix scripts/dev/make/,engine.mk vm.mk test.mk)
include $(FIRST_TOPICS) $(filter-out $(FIRST_TOPICS) %/setup.mk,$(sort $(wildcard scripts/dev/make/*.mk)))

clean: ## Remove all that was built
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile scripts/dev/make/*.mk | sort | expand -t 25

endif
