# make test-systemd    checks the .deb with lintian, and runs it under systemd in a guest

.PHONY: test-systemd

test-systemd:
	$(call install_packages,build test vm systemd)
	@$(MAKE) $(AGAIN) all
	@$(RUN_PYTHON) tests/run.py --suite tests/systemd --pattern '$(T)'
test-systemd: private RUN_PYTHON = BUILD=$(BUILD) PYTHONPATH=tests/e2e:tests/vm $(PYTHON) -B
