# make dist    build/pilotlight-VERSION-ARCH.tar.gz for each of ARCHES
# make rpm     an RPM of each
#
# The archive's programs are the usual objects, linked again with this folder's.

ARCHES ?= $(sort $(ARCH) arm64)
DIST := $(BUILD)/dist
DIST_OBJECTS := $(BUILD)/packaging/archive
DIST_PROGRAMS := $(addprefix $(DIST)/,pilotlight pilotlight-net pilotlight-fetcher)
FOREIGN := $(filter-out $(ARCH),$(ARCHES))
archive_of = $(BUILD)/pilotlight-$(VERSION)-$(1).tar.gz

.PHONY: dist rpm dist-programs

# `git archive` gives its files the commit's time.
dist rpm: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2> /dev/null || date -r Makefile +%s)

dist:
	$(call install_packages,build dist)
	@$(MAKE) $(AGAIN) all dist-programs
	@$(if $(FOREIGN),$(MAKE) $(AGAIN) $(FOREIGN) ARM64_GOALS=dist-programs)
	@rm -rf $(DIST)/installed
	@$(MAKE) -s install DESTDIR=$(DIST)/installed PREFIX=/usr/local MANUAL=$(DIST)/installed/manual \
		UNITDIR=/usr/local/lib/systemd/system LIBDIR=/usr/local/lib
	@set -e; $(foreach arch,$(ARCHES),$(PYTHON) -B packaging/archive/pack.py \
		$(DIST)/installed/usr/local $(if $(filter $(FOREIGN),$(arch)),$(ARM64) $(ARM64_ROOT),$(BUILD) /) \
		$(call archive_of,$(arch));)

rpm: dist
	$(call install_packages,rpm)
	@set -e; $(foreach arch,$(ARCHES),packaging/rpm/build $(VERSION) $(arch) $(call archive_of,$(arch));)

dist-programs: $(DIST_PROGRAMS) $(DIST)/$(COUNT_SONAME)
	@:

$(DIST)/$(COUNT_SONAME): private ALL_LDFLAGS += -Wl,--strip-debug

# It runs before libc does, so the compiler must add no call of its own.
$(DIST_OBJECTS)/start.o: private ALL_CFLAGS = -std=gnu11 $(WARNINGS) -O2 -fPIE -ffreestanding \
	-fasynchronous-unwind-tables -fno-stack-protector

# The LGPL lets users replace the demanglers, and Debian has only a static libiberty. It is linked
# each time, so that it is of the version that the archive's notice gives.
.PHONY: $(DIST)/libiberty.so
DEMANGLERS := ada_demangle cplus_demangle_v3_callback dlang_demangle rust_demangle_callback
$(DIST)/libiberty.so:
	@mkdir -p $(@D)
	$(call show,LINK) $(CC) $(ALL_LDFLAGS) -shared -o $@ -Wl,-soname,$(@F),-z,defs \
		$(DEMANGLERS:%=-u %) -l:libiberty.a

$(DIST)/pilotlight: $(CLI_OBJECTS) $(DIST_OBJECTS)/converters.o
$(DIST)/pilotlight: private DIST_FLAGS = -Wl,-rpath,'$$ORIGIN/../lib/pilotlight',--wrap=iconv_open

# Name resolution may load the host's modules, after a sandbox has hidden the archive. Those built
# for an older glibc ask for these three, and must not get the host's.
NETWORK_FLAGS = -Wl,-rpath,'$$ORIGIN/../../lib/pilotlight',--export-dynamic-symbol=curl_easy_init \
	-Wl,--push-state,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2 -l:librt.so.1 -Wl,--pop-state

$(DIST)/pilotlight-net: $(BUILD)/src/net/main.o $(DIST)/generated/program_build_id.o \
	$(DIST_OBJECTS)/authorities.o $(BUILD)/net.a
$(DIST)/pilotlight-net: private DIST_FLAGS = $(NETWORK_FLAGS) $(NET_LIBS)

$(DIST)/pilotlight-fetcher: $(FETCHER_OBJECT) $(DIST_OBJECTS)/authorities.o
$(DIST)/pilotlight-fetcher: private DIST_FLAGS = $(NETWORK_FLAGS) -ldebuginfod

# An RPATH, unlike a RUNPATH, also holds for the libraries' own needs and for dlopen(), and comes
# before LD_LIBRARY_PATH. DWARF names the build's folder, so it goes before the build ID is taken.
$(DIST_PROGRAMS): $(DIST_OBJECTS)/start.o $(BUILD)/core.a $(DIST)/libiberty.so
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pie -o $@ $(filter %.o,$^) \
		$(filter %/net.a,$^) $(BUILD)/core.a -L$(DIST) $(LIBS) $(DIST_FLAGS) \
		-Wl,--no-dynamic-linker,-e,start_loader,--disable-new-dtags,--strip-debug,--build-id=sha1

-include $(wildcard $(DIST_OBJECTS)/*.d)
