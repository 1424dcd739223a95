# pilotlight-net. It alone links these two, and the dozens of libraries that they bring.
NET_LIBS := -lcurl -lmicrohttpd

all e2e-programs: $(BUILD)/pilotlight-net

$(BUILD)/net.a: $(filter-out %/main.o,$(NET_OBJECTS))
	$(call show,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/pilotlight-net: $(BUILD)/src/net/main.o $(BUILD)/generated/program_build_id.o \
		$(BUILD)/net.a $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) $(NET_LIBS)
