SYMBOL_TESTS := $(BUILD)/tests/unit/binary/symbol
E2E_FIXTURES += $(SYMBOL_TESTS)/symbolize

$(SYMBOL_TESTS)/symbolize: $(SYMBOL_TESTS)/symbolize.o $(BUILD)/core.a
	$(call show,LINK) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

SYMBOL_FIXTURES := $(SYMBOL_TESTS)/fixtures
UNIT_FIXTURES += $(SYMBOL_FIXTURES)/made

$(SYMBOL_FIXTURES)/made: $(addprefix tests/unit/binary/symbol/,make-fixtures fixture.c fixture.map)
	$(call show,FILES) $< $(@D) && touch $@
