PACKAGES += libdeflate

# What EMBED() puts into these objects: the compiler does not report such dependencies.
$(BUILD)/src/format/flame_html.o: src/format/page/page.html src/format/page/page.css \
	$(wildcard src/format/page/*.js)
$(BUILD)/src/format/flame_colours.o: src/format/page/colours.css
$(BUILD)/src/format/flame_svg.o: src/format/page/picture.css

# NODE_PATH lets a node that is not Debian's find the modules of Debian's eslint. Its default format
# needs packages that it only recommends.
.PHONY: lint-javascript
lint-checks: lint-javascript
lint-javascript:
	@$(if $(filter %.js,$(LINTED)),NODE_PATH=/usr/share/nodejs eslint -f unix $(filter %.js,$(LINTED)))
