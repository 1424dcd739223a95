# make test-archive    runs this machine's archive in an empty root
# make test-dist       that, and the RPM, the image, the manifest and an upgrade, partly in guests

.PHONY: test-archive test-dist

RUN_DIST = VERSION=$(VERSION) VERSIONS_DIR='$(VERSIONS_DIR)' USERS_PATH="$$PATH" BUILD=$(BUILD) \
	ARCHES='$(ARCHES)' KERNELS='5.10 6.12-arm64' PYTHONPATH=tests/e2e:tests/vm:tests/versions \
	$(PYTHON) -B tests/run.py --suite tests/dist

test-archive:
	$(call install_packages,test)
	@$(MAKE) $(AGAIN) dist ARCHES=$(ARCH)
	@$(RUN_DIST) --pattern '$(or $(T),test_archive.)'

test-dist:
	$(call install_packages,test vm systemd dist-test)
	@$(MAKE) $(AGAIN) rpm
	@$(RUN_DIST) --pattern '$(T)' --jobs $${JOBS:-$$((($$(nproc) + 1) / 2))}
