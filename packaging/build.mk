# What is installed beside the program, and `make deb`. See docs/deployment.md.

UNITDIR ?= $(PREFIX)/lib/systemd/system
SHARE = $(DESTDIR)$(PREFIX)/share
MANUAL := $(BUILD)/manual

.PHONY: install-service uninstall-service deb

$(MANUAL)/pilotlight.conf: $(BUILD)/pilotlight packaging/generate packaging/help.awk \
		$(wildcard packaging/man/*)
	$(call show,MAN) packaging/generate $< $(MANUAL)

# The daemon looks only in /etc, which an installation under a private prefix must leave alone.
install: install-service
install-service: $(MANUAL)/pilotlight.conf
	install -D -m 644 -t $(SHARE)/man/man1 $(MANUAL)/*.1
	install -D -m 644 -t $(SHARE)/man/man5 $(MANUAL)/*.5
	install -D -m 644 -t $(SHARE)/doc/pilotlight/examples $< packaging/daemonset.yaml \
		packaging/Containerfile
	install -D -m 644 packaging/completion/pilotlight.bash \
		$(SHARE)/bash-completion/completions/pilotlight
	install -D -m 644 -t $(SHARE)/zsh/site-functions packaging/completion/_pilotlight
	sed 's|@BINDIR@|$(PREFIX)/bin|' packaging/pilotlight.service | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(UNITDIR)/pilotlight.service
ifneq ($(filter /usr /usr/local,$(PREFIX)),)
	install -d $(DESTDIR)/etc/pilotlight/conf.d
	test -e $(DESTDIR)/etc/pilotlight/pilotlight.conf || install -m 644 $< $(DESTDIR)/etc/pilotlight
endif

# The configuration and the profiles stay.
uninstall: uninstall-service
uninstall-service:
	rm -f $(SHARE)/man/man1/pilotlight.1 $(SHARE)/man/man1/pilotlight-*.1 \
		$(SHARE)/man/man5/pilotlight.conf.5 $(SHARE)/bash-completion/completions/pilotlight \
		$(SHARE)/zsh/site-functions/_pilotlight $(DESTDIR)$(UNITDIR)/pilotlight.service

deb:
	@packaging/install-packages build deb
	@MAKE='$(MAKE)' packaging/debian/build $(VERSION) $(BUILD)

include packaging/archive/build.mk
