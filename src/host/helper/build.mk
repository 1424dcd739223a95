# The fetcher is a program of its own, so that no other process loads libdebuginfod and libcurl.
FETCHER := $(BUILD)/pilotlight-fetcher
FETCHER_OBJECT := $(BUILD)/src/host/helper/fetcher/main.o
INSTALLED_FETCHER = $(DESTDIR)$(PREFIX)/libexec/pilotlight/$(notdir $(FETCHER))
CORE_OBJECTS := $(filter-out $(FETCHER_OBJECT),$(CORE_OBJECTS))

all e2e-programs bench-programs: $(FETCHER)

$(FETCHER): $(FETCHER_OBJECT) $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) -ldebuginfod

.PHONY: install-fetcher uninstall-fetcher
install: install-fetcher
install-fetcher: all
	install -D -m 755 $(FETCHER) $(INSTALLED_FETCHER)

uninstall: uninstall-fetcher
uninstall-fetcher:
	rm -f $(INSTALLED_FETCHER)
