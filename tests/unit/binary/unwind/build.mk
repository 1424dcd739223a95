UNWIND_SOURCES := tests/unit/binary/unwind/fixtures
UNWIND_FIXTURES := $(BUILD)/tests/unit/binary/unwind/fixtures

# The same CFI, linked in every way that has misled a profiler.
rules.bfd := -pie
rules.gold := -pie -fuse-ld=gold
rules.lld := -pie -fuse-ld=lld
rules.fixed := -no-pie -fuse-ld=lld
rules.no_header := -static -Wl,--no-eh-frame-hdr
rules.prelinked := -shared -Wl,-Ttext-segment=0x30000000
rules.debug_frame := -static $(UNWIND_SOURCES)/debug_frame.s
rules.compressed := $(rules.debug_frame) -Wl,--compress-debug-sections=zlib
RULES_VARIANTS := bfd gold lld fixed no_header prelinked debug_frame compressed

$(UNWIND_FIXTURES)/rules.%: $(UNWIND_SOURCES)/rules.s
	@mkdir -p $(@D)
	$(call show,AS) cat $(filter %.s,$(rules.$*)) $< | \
		$(CC) -nostdlib $(filter-out %.s,$(rules.$*)) -o $@ -x assembler -

$(UNWIND_FIXTURES)/broken.so: $(UNWIND_SOURCES)/broken.s
	@mkdir -p $(@D)
	$(call show,AS) $(CC) -nostdlib -shared -fuse-ld=lld -o $@ $<

$(UNWIND_FIXTURES)/entry_is_text.so: $(UNWIND_SOURCES)/entry_is_text.s
	@mkdir -p $(@D)
	$(call show,AS) $(CC) -nostdlib -shared -Wl,-e,first -o $@ $<

$(UNWIND_FIXTURES)/no_cfi.so: $(UNWIND_SOURCES)/no_cfi.s
	@mkdir -p $(@D)
	$(call show,AS) $(CC) -nostdlib -shared -o $@ $<

# Go's cache is shared with the sanitized build and with the end-to-end tests.
gopher.plain := $(UNWIND_SOURCES)/gopher.go
gopher.cgo := -buildmode=pie -ldflags='-w -linkmode=external -extldflags=-fuse-ld=lld' \
	$(gopher.plain) $(UNWIND_SOURCES)/with_c.go
UNWIND_GO ?= /usr/bin/go

$(UNWIND_FIXTURES)/gopher.%: $(wildcard $(UNWIND_SOURCES)/*.go)
	@mkdir -p $(@D)
	$(call show,GO) env -u GOROOT GOCACHE=$(abspath $(BUILD:%/sanitized=%))/go-cache \
		$(UNWIND_GO) build -buildvcs=false -o $@ $(gopher.$*)

UNIT_FIXTURES += $(addprefix $(UNWIND_FIXTURES)/,$(RULES_VARIANTS:%=rules.%) broken.so \
	entry_is_text.so no_cfi.so gopher.plain gopher.cgo)

$(BUILD)/tests/unit/binary/unwind/libdw_test: EXTRA_LIBS += -ldw
