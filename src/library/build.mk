PACKAGES += jansson

# libpilotlight. What is in library/ takes the place of the same functions in core.a.
LIBRARY := libpilotlight.so
SONAME := $(LIBRARY).0
LIBRARY_MAP := src/library/shared/pilotlight.map

all e2e-programs: $(BUILD)/$(LIBRARY)

$(BUILD)/pilotlight: private ALL_LDFLAGS += -Wl,--build-id=sha1

%/generated/program_build_id.o: %/pilotlight
	@mkdir -p $(@D)
	$(call show,CC) id=$$(LC_ALL=C readelf -n $< | sed -n '/.*Build ID: /{s///; s/../0x&,/gp}') && \
		echo "const unsigned char program_build_id[20] = { $${id:?} };" | \
		$(CC) $(ALL_CFLAGS) -x c -c -o $@ -

# libgcc_s goes first, or libunwind's _Unwind functions could displace those of C++ exceptions.
$(BUILD)/$(SONAME): $(filter $(BUILD)/src/library/api%,$(CORE_OBJECTS)) \
		$(BUILD)/src/library/shared/executable.o $(BUILD)/generated/program_build_id.o \
		$(BUILD)/core.a $(LIBRARY_MAP)
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -o $@ $(filter %.o %.a,$^) \
		-Wl,--push-state,--no-as-needed -lgcc_s -Wl,--pop-state $(LIBS) \
		-Wl,-soname,$(SONAME),--version-script,$(LIBRARY_MAP),-z,defs,-z,nodelete

$(BUILD)/$(LIBRARY): $(BUILD)/$(SONAME)
	@ln -sf $(SONAME) $@

.PHONY: install-library uninstall-library
install: install-library
install-library: all
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/$(LIBRARY)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include include/pilotlight.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/pilotlight/examples docs/examples/*.c
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
		src/library/shared/pilotlight.pc.in | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(LIBDIR)/pkgconfig/pilotlight.pc

uninstall: uninstall-library
uninstall-library:
	rm -f $(addprefix $(DESTDIR)$(LIBDIR)/,$(SONAME) $(LIBRARY) pkgconfig/pilotlight.pc) \
		$(DESTDIR)$(PREFIX)/include/pilotlight.h
