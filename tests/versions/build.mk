# make test-versions    profiles programs from toolchains that are newer than Debian's

VERSIONS_DIR ?= $(BUILD)/versions

.PHONY: test-versions

test-versions:
	$(call install_packages,build test)
	@$(MAKE) $(AGAIN) e2e-programs
	@VERSIONS_DIR='$(VERSIONS_DIR)' USERS_PATH="$$PATH" \
		$(RUN_PYTHON) tests/run.py --suite tests/versions --pattern '$(T)'
