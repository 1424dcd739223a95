# make test-vm [K='5.10 6.12-arm64']          runs tests/vm/test_*.py on those kernels, or on all
# make vm K=5.10 CMD='pilotlight check'       runs a command there; PROGRAMS=... adds to its PATH

K ?= 5.10 6.1 6.12 newest 6.1-arm64 6.12-arm64 6.12-arm64-16k
GUEST_BUILDS = all $(if $(findstring arm64,$(K)),arm64)
ARM64_GOALS = all

.PHONY: test-vm vm arm64

ARM64 := $(abspath $(BUILD))/arm64
# Hidden, so that its folders named *.d are not taken for lists of dependencies.
ARM64_ROOT := $(ARM64)/.sysroot
ARM64_LIBRARIES := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu

$(ARM64)/sysroot.ok: packaging/debian-packages.txt tests/vm/sysroot.py
	$(call show,UNPACK) $(RUN_PYTHON) tests/vm/sysroot.py arm64 $(ARM64_ROOT) && touch $@

arm64:
	$(call install_packages,build cross)
	@$(MAKE) $(AGAIN) $(ARM64)/sysroot.ok
	@PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_LIBDIR=$(ARM64_LIBRARIES)/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
		$(MAKE) $(AGAIN) BUILD=$(BUILD)/arm64 SYSROOT=$(ARM64_ROOT) AR=aarch64-linux-gnu-ar \
		CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		LDFLAGS=-Wl,-rpath-link,$(ARM64_LIBRARIES) $(ARM64_GOALS)

test-vm:
	$(call install_packages,build test vm cross)
	@$(MAKE) $(AGAIN) $(GUEST_BUILDS) ARM64_GOALS='all $(BUILD)/arm64/tests/oracle/step'
	@KERNELS='$(K)' $(RUN_PYTHON) tests/run.py --suite tests/vm --pattern '$(T)' \
		--jobs $${JOBS:-$$((($$(nproc) + 1) / 2))} # each guest has two CPUs

vm: export GUEST_COMMAND = $(value CMD)
vm: $(GUEST_BUILDS)
	@set -e; for kernel in $(K); do \
		$(RUN_PYTHON) tests/vm/guest.py $$kernel "$$GUEST_COMMAND" $(PROGRAMS); done
