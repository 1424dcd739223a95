# Tests, benchmarks and lint; docs/development.md describes the targets.
#
# A build.mk in any folder below may add files to UNIT_FIXTURES, E2E_FIXTURES and
# BENCH_FIXTURES, to be built first. They may give one unit test more objects, as prerequisites, and
# more libraries, as a target-specific EXTRA_LIBS. Tests find fixtures through the macro BUILD_DIR,
# or BUILD in the environment.

PYTHON ?= /usr/bin/python3
CLANG_FORMAT ?= clang-format
RUN_PYTHON = BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) -B

SANITIZED := $(BUILD)/sanitized
# With -O1 -g it takes twice as long to build, which is far longer than it runs.
SANITIZER_CFLAGS := -Og -g1 -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all

UNIT_SOURCES := $(foreach source,$(call find,tests/unit,*_test.c), \
	$(if $(or $(if $(T),,all),$(findstring $(T),$(source))),$(source)))
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
SANITIZED_TESTS := $(UNIT_SOURCES:%.c=$(SANITIZED)/%)
TEST_CPPFLAGS = -DBUILD_DIR='"$(BUILD)"'

# Debian starts a server as soon as it is installed, so these packages are only unpacked.
SERVERS := $(BUILD)/servers/unpacked
$(SERVERS): packaging/debian-packages.txt
	$(call show,UNPACK) packaging/install-packages --unpack $(@D) servers && touch $@
E2E_FIXTURES += $(SERVERS)
BENCH_FIXTURES += $(SERVERS)

-include $(wildcard tests/*/build.mk) $(call find,tests/unit,build.mk)

# Variables such as BPFTOOL are evaluated before any recipe runs, so whatever follows an
# installation is left to a new make.
install_packages = @packaging/install-packages $(1)
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: test unit unit-sanitized e2e bench run lint
.PHONY: unit-programs sanitized-programs e2e-programs bench-programs lint-checks

test:
	$(call install_packages,build test)
	@$(MAKE) $(AGAIN) sanitized-programs e2e-programs
	@$(RUN_PYTHON) tests/run.py --suite tests/e2e --pattern '$(T)' $(SANITIZED_TESTS)

unit: unit-programs
	@$(RUN_PYTHON) tests/run.py $(UNIT_TESTS)

unit-sanitized: sanitized-programs
	@$(RUN_PYTHON) tests/run.py $(SANITIZED_TESTS)

e2e: e2e-programs
	@$(RUN_PYTHON) tests/run.py --suite tests/e2e --pattern '$(T)'

bench:
	$(call install_packages,build test)
	@$(MAKE) $(AGAIN) bench-programs
	@set -e; for script in $(wildcard tests/bench/bench_*$(T)*.py); do $(RUN_PYTHON) $$script; done

run:
	$(call install_packages,build)
	@$(MAKE) $(AGAIN) all $(BUILD)/tests/programs/demo
	$(BUILD)/pilotlight record -F 499 -o $(BUILD)/demo.pb.gz -o $(BUILD)/demo.folded \
		-- $(BUILD)/tests/programs/demo
	@printf '\nThe commonest stacks, from a program without frame pointers:\n'
	@awk '{ n = $$NF; sub(/ [0-9]+$$/, ""); printf "%6d  %s\n", n, $$0 }' $(BUILD)/demo.folded \
		| sort -rn | head -n 8
	@$(BUILD)/pilotlight report $(BUILD)/demo.pb.gz -o $(BUILD)/demo.html
	@chmod a+r $(BUILD)/demo.html
	@printf '\nThe flame graph is %s. Open it in a browser.\n' $(abspath $(BUILD)/demo.html)

unit-programs: $(UNIT_TESTS) $(UNIT_FIXTURES)
	@:
e2e-programs: $(BUILD)/pilotlight $(E2E_FIXTURES)
	@:
bench-programs: $(BUILD)/pilotlight $(BENCH_FIXTURES)
	@:
sanitized-programs:
	@$(MAKE) --no-print-directory BUILD=$(SANITIZED) CFLAGS='$(SANITIZER_CFLAGS)' unit-programs

$(BUILD)/tests/%.o: ALL_CPPFLAGS += $(TEST_CPPFLAGS)

$(UNIT_TESTS): %: %.o $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) \
		$(filter-out %/core.a,$(filter %.a,$^)) $(BUILD)/core.a $(LIBS) -lcmocka

$(BUILD)/cli.a: $(CLI_OBJECTS)
	$(call show,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/programs/demo: tests/programs/demo.c
	@mkdir -p $(@D)
	$(call show,CC) $(CC) -O2 -fomit-frame-pointer -o $@ $<

# Lint leaves a stamp for each C file, so that it is parallel and repeats only what has changed.

LINTED = $(or $(F),$(shell find $(wildcard src bpf include tests packaging) -type f))
LINTED_CODE = $(filter %.c %.h %.cc,$(LINTED))
LINTED_PYTHON = $(filter %.py,$(LINTED))
LINT_STAMPS := $(if $(filter lint-checks,$(MAKECMDGOALS)), \
	$(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(LINTED))))
LINT_CC = $(CC)
LINT_FLAGS = $(ALL_CPPFLAGS) $(TEST_CPPFLAGS) -std=gnu11 $(WARNINGS) -O2

lint:
	$(call install_packages,build test lint)
	@$(MAKE) $(AGAIN) --keep-going --output-sync lint-checks

lint-checks: lint-layers lint-format lint-python $(LINT_STAMPS)
	@echo 'lint: clean'

.PHONY: format lint-layers lint-format lint-python
format:
	@$(CLANG_FORMAT) -i $(LINTED_CODE)
lint-layers:
	@$(RUN_PYTHON) tests/layers.py
lint-format:
	@$(if $(LINTED_CODE),$(CLANG_FORMAT) --dry-run --Werror $(LINTED_CODE))
lint-python:
	@$(if $(LINTED_PYTHON),$(PYTHON) -m flake8 $(LINTED_PYTHON))

$(BUILD)/lint/%.bpf.ok: private LINT_CC = $(CLANG)
$(BUILD)/lint/%.bpf.ok: private LINT_FLAGS = $(BPF_CFLAGS)
$(BUILD)/lint/src/binary/unwind/arm64/%.ok: private LINT_CC = $(CLANG)
# clang finds that folder by itself only where the cross gcc is installed.
$(BUILD)/lint/src/binary/unwind/arm64/%.ok: private LINT_FLAGS += --target=aarch64-linux-gnu \
	-isystem /usr/aarch64-linux-gnu/include
JNI_HEADERS = $(dir $(realpath /usr/bin/javac))../include
$(BUILD)/lint/tests/programs/chains_jni.ok: private LINT_FLAGS += -isystem $(JNI_HEADERS) \
	-isystem $(JNI_HEADERS)/linux
$(BUILD)/lint/tests/%.ok: private WARNINGS += -Wno-missing-prototypes -Wno-vla

# The analyzer chases pointers through a large heap, and huge pages save it a third of its time.
$(BUILD)/lint/%.ok: export GLIBC_TUNABLES = glibc.malloc.hugetlb=1
$(BUILD)/lint/%.ok: %.c .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	$(call show,LINT) $(LINT_CC) $(LINT_FLAGS) -Werror -MMD -MP -MT $@ -MF $@.deps -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(LINT_FLAGS) 2> $@.log || { cat $@.log; exit 1; }
	@mv $@.log $@

-include $(wildcard $(LINT_STAMPS:=.deps))
