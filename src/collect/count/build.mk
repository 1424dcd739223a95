# libpilotlight-count runs inside other people's programs, so it needs libc and nothing else, and
# takes none of our sanitizers. -fno-builtin keeps it from calling an instrumented memcpy().
COUNT_LIBRARY := libpilotlight-count.so
COUNT_SONAME := $(COUNT_LIBRARY).0

all e2e-programs bench-programs: $(BUILD)/$(COUNT_LIBRARY)

%/$(COUNT_SONAME): $(wildcard src/collect/count/hook/*) src/collect/count/counters.h
	@mkdir -p $(@D)
	$(call show,LINK) $(CC) $(ALL_CPPFLAGS) $(filter-out -fsanitize=%,$(ALL_CFLAGS)) -fno-builtin \
		-shared -Wl,-soname,$(COUNT_SONAME),-z,nodelete,-z,defs $(ALL_LDFLAGS) -o $@ $(filter %.c,$^)

$(BUILD)/$(COUNT_LIBRARY): $(BUILD)/$(COUNT_SONAME)
	@ln -sf $(COUNT_SONAME) $@

.PHONY: install-count uninstall-count
install: install-count
install-count: all
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(BUILD)/$(COUNT_SONAME)
	ln -sf $(COUNT_SONAME) $(DESTDIR)$(LIBDIR)/$(COUNT_LIBRARY)

uninstall: uninstall-count
uninstall-count:
	rm -f $(addprefix $(DESTDIR)$(LIBDIR)/,$(COUNT_SONAME) $(COUNT_LIBRARY))
