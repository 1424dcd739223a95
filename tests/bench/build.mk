BENCH_FIXTURES += $(BUILD)/tests/bench/baseline $(BUILD)/tests/bench/baseline.bpf.o

$(BUILD)/tests/bench/baseline: $(BUILD)/tests/bench/baseline.o
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
