ORACLES := $(BUILD)/tests/oracle/sample $(BUILD)/tests/oracle/step
E2E_FIXTURES += $(ORACLES)

$(ORACLES): %: %.o $(BUILD)/tests/oracle/tracee.o $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lunwind-ptrace $(LIBS)
