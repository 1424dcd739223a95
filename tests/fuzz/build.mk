# make fuzz [T=TEXT]                 runs each tests/fuzz/*_fuzz.c briefly, from a fixed seed
# make fuzz SECONDS=600 [T=TEXT]     runs each for so long, and keeps what it learns

FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_CFLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c)) \
	cfi-arm64 derive-arm64 gopclntab-arm64 walker-arm64
FUZZ_TARGETS := $(foreach name,$(FUZZ_NAMES),$(if $(or $(if $(T),,all),$(findstring $(T),$(name))),$(name)))
FUZZERS := $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%_fuzz)

.PHONY: fuzz fuzz-programs
fuzz:
	$(call install_packages,build test fuzz)
	@$(MAKE) $(AGAIN) BUILD=$(FUZZ_BUILD) CC=$(CLANG) CFLAGS='$(FUZZ_CFLAGS)' fuzz-programs
	@$(RUN_PYTHON) tests/fuzz/run.py $(if $(SECONDS),--seconds $(SECONDS)) $(FUZZ_BUILD) \
		$(FUZZ_TARGETS)

fuzz-programs: $(FUZZERS) $(BUILD)/seeds/made
	@:

$(FUZZERS): %: %.o $(addprefix $(BUILD)/,tests/fuzz/fuzz.o tests/fuzz/mock_helper.o cli.a core.a)
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -fsanitize=fuzzer -fuse-ld=lld -o $@ \
		$(filter %.o,$^) $(filter %.a,$^) $(LIBS)

# What reads arm64's code is plain C, so it is fuzzed here. Its objects hide those in core.a.
FOR_ARM64 := $(filter-out %/foreign.c,$(wildcard src/binary/unwind/*.c)) \
	$(wildcard src/binary/unwind/arm64/*.c src/binary/unwind/derive/*.c) src/binary/elf/binary.c src/collect/stack/walk.c

$(filter %-arm64_fuzz,$(FUZZERS)): $(FOR_ARM64:%.c=$(BUILD)/%.arm64.o)

COMPILE_FOR_ARM64 = mkdir -p $(@D) && \
	$(CC) $(ALL_CPPFLAGS) -D__TARGET_ARCH_arm64 -funsigned-char $(ALL_CFLAGS) -MMD -MP -c -o $@ $<
$(BUILD)/%.arm64.o: %.c | $(GENERATED)
	$(call show,CC) $(COMPILE_FOR_ARM64)
$(BUILD)/%-arm64_fuzz.o: %_fuzz.c | $(GENERATED)
	$(call show,CC) $(COMPILE_FOR_ARM64)

# libFuzzer has a main() of its own.
ifneq ($(filter fuzz-programs,$(MAKECMDGOALS)),)
$(BUILD)/src/cli/main.o: private ALL_CFLAGS += -Dmain=pilotlight_main -Wno-missing-prototypes
endif

$(BUILD)/tests/fuzz/counts_fuzz: private EXTRA_LIBS += -Wl,--wrap=calls_binary_or_warn

$(BUILD)/seeds/made: tests/fuzz/seeds.py $(wildcard tests/fuzz/seeds/*) \
		$(wildcard tests/unit/binary/unwind/fixtures/*.s) tests/programs/assembly_arm64.S
	$(call show,SEEDS) $(RUN_PYTHON) $< $(@D) $(FUZZ_NAMES) && touch $@
