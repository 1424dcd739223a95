ORACLES := $(addprefix $(BUILD)/tests/oracle/,sample step rows)
E2E_FIXTURES += $(ORACLES)

$(ORACLES): %: %.o $(BUILD)/tests/oracle/tracee.o $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lunwind-ptrace $(LIBS)
