# make          builds build/pilotlight, and installs nothing
# make install  honours PREFIX, LIBDIR and DESTDIR
# make deb      builds a Debian package
# make dist     builds archives that run on any Linux, and make rpm packs one as an RPM
# make arm64    cross-builds build/arm64/pilotlight
# make run, make test, make bench and make lint first install the Debian packages that they need.

VERSION := 0.2.0
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILD ?= build

CLANG ?= clang
STRIP_BPF ?= llvm-strip
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g

# Debian's folders have no vendor in their names, but clang's triplet does.
MULTIARCH := $(subst -pc-,-,$(subst -unknown-,-,$(shell $(CC) -dumpmachine)))
ARCH := $(if $(filter aarch64%,$(MULTIARCH)),arm64,x86_64)

PACKAGES := libbpf libcap libelf zlib libprotobuf-c libsystemd libseccomp libunwind-generic
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 \
	-Wno-missing-field-initializers
HARDENING := -fPIC -fvisibility=hidden -fstack-protector-strong
INCLUDES = -iquote src -iquote . -iquote $(BUILD)/generated
ALL_CPPFLAGS = -D_GNU_SOURCE -DVERSION='"$(VERSION)"' $(INCLUDES) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 $(WARNINGS) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS = -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
LIBS = $(shell pkg-config --libs $(PACKAGES)) $(EXTRA_LIBS) -lm
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -D__TARGET_ARCH_$(ARCH) \
	-idirafter $(SYSROOT)/usr/include/$(MULTIARCH) -fdebug-compilation-dir=.

# $(call find,FOLDERS,PATTERN): the files below those folders that have such a name.
find = $(if $(wildcard $(1)),$(sort $(shell find $(wildcard $(1)) -name '$(2)')))

# These folders are built by their parents' build.mk, or for another machine.
APART := hook shared $(filter-out $(ARCH),x86_64 arm64)
SOURCES := $(foreach file,$(call find,src,*.c),$(if $(filter $(APART),$(subst /, ,$(file))),,$(file)))
PROTOS := $(call find,src,*.proto)
GENERATED := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c)) \
	$(PROTOS:src/%.proto=$(BUILD)/generated/%.pb-c.h)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTOS:src/%.proto=$(BUILD)/generated/%.pb-c.o)
CLI_OBJECTS := $(filter $(BUILD)/src/cli/%,$(OBJECTS))
NET_OBJECTS := $(filter $(BUILD)/src/net/% $(BUILD)/generated/net/%,$(OBJECTS))
CORE_OBJECTS := $(filter-out $(CLI_OBJECTS) $(NET_OBJECTS),$(OBJECTS))

# Commands are shown in full with V=1.
show = $(if $(V),,@printf '  %-6s %s\n' $(1) $@;)

.PHONY: all install uninstall clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/pilotlight

-include $(call find,src,build.mk) $(wildcard packaging/build.mk tests/build.mk)

$(BUILD)/pilotlight: $(CLI_OBJECTS) $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/core.a: $(CORE_OBJECTS)
	$(call show,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call show,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(call show,CC) $(CC) $(ALL_CPPFLAGS) $(HARDENING) $(CFLAGS) -fmacro-prefix-map=$(BUILD)/= \
		-c -o $@ $<

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: src/%.proto
	@mkdir -p $(@D)
	$(call show,PROTO) protoc-c --proto_path=src --c_out=$(BUILD)/generated $<

$(BUILD)/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(call show,BPF) $(CLANG) $(BPF_CFLAGS) -MMD -MP -c -o $@ $< && $(STRIP_BPF) -g $@

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(call show,SKEL) $(BPFTOOL) gen skeleton $< name $*_bpf > $@

install: all
	install -D -m 755 $(BUILD)/pilotlight $(DESTDIR)$(PREFIX)/bin/pilotlight
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/libexec/pilotlight $(BUILD)/pilotlight-net
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/pilotlight README.md LICENSE docs/*.md docs/*.png

uninstall:
	rm -rf $(addprefix $(DESTDIR)$(PREFIX)/,bin/pilotlight libexec/pilotlight share/doc/pilotlight)

clean:
	rm -rf $(BUILD)

-include $(call find,$(addprefix $(BUILD)/,bpf src tests),*.d)
