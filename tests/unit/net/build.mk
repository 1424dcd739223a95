NET_TESTS := $(filter $(BUILD)/tests/unit/net/%,$(UNIT_TESTS))
$(NET_TESTS): $(BUILD)/net.a
$(NET_TESTS): private EXTRA_LIBS += $(NET_LIBS)
