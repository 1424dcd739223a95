# Zydis is loaded at run time, by the name of the version that is built against.
ZYDIS_SONAME = $(shell objdump -p $(shell $(CC) -print-file-name=libZydis.so) | sed -n 's/ *SONAME *//p')
$(BUILD)/src/binary/unwind/x86_64/decode.o $(BUILD)/lint/src/binary/unwind/x86_64/decode.ok: \
	private ALL_CPPFLAGS += -DZYDIS_SONAME='"$(ZYDIS_SONAME)"'
