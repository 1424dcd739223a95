# make soak [SECONDS=1200]    the daemon under churn, a tight budget, a flapping back end and kills

.PHONY: soak
soak:
	$(call install_packages,build test)
	@$(MAKE) $(AGAIN) all
	@$(RUN_PYTHON) tests/soak/soak.py $(or $(SECONDS),1200)
