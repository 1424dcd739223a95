# make test-vm [K='5.10 6.1 6.12 newest']     runs tests/vm/test_*.py on those kernels
# make vm K=5.10 CMD='pilotlight check'       runs a command there; PROGRAMS=... adds to its PATH

K ?= 5.10 6.1

.PHONY: test-vm vm

test-vm:
	$(call install_packages,build test vm)
	@$(MAKE) $(AGAIN) all
	@KERNELS='$(K)' $(RUN_PYTHON) tests/run.py --suite tests/vm --pattern '$(T)'

vm: export GUEST_COMMAND = $(value CMD)
vm: all
	@set -e; for kernel in $(K); do \
		$(RUN_PYTHON) tests/vm/guest.py $$kernel "$$GUEST_COMMAND" $(PROGRAMS); done
