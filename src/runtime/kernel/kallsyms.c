/*
 * A line is `ADDRESS TYPE NAME`, followed by `[MODULE]` outside the kernel's image. There are no
 * sizes, so a function ends at the next symbol of any type, or at a limit. Without one, the last
 * function before a gap would lend its name to whatever is loaded there later.
 */
#include "runtime/kernel/kallsyms.h"

#include <zlib.h>

#include "base/text.h"
#include "binary/symbol/lines.h"

#define MAX_FILE_BYTES (256 * MIB)
#define MAX_IMAGE_FUNCTION (256 * KIB)
#define MAX_MODULE_FUNCTION (32 * KIB)

struct reading {
	struct kallsyms kallsyms;
	bool names_bpf;
};

/* These mark where code ends, although their type says that they are code. */
static bool is_end_of_code(const char *name)
{
	return text_equal(name, "_etext") || text_equal(name, "_einittext");
}

/* Landmarks such as _stext and __irqentry_text_start share a function's address. */
static bool is_landmark(const char *name)
{
	return name[0] == '_' && (text_ends_with(name, "text") || text_ends_with(name, "_start") ||
				  text_ends_with(name, "_end"));
}

static int add_line(char *line, void *data)
{
	struct reading *reading = data;
	struct kallsyms *kallsyms = &reading->kallsyms;
	struct symbol symbol = { .flags = SYMBOL_UNSIZED };

	if (!line_take_hex(&line, &symbol.start) || symbol.start == 0 || strcspn(line, " \t") != 1)
		return 0;

	char type = line[0];
	char *name = line + 1 + strspn(line + 1, " \t");
	size_t length = strcspn(name, " \t\r");
	bool in_module = strchr(name + length, '[');
	bool is_withheld = !reading->names_bpf && text_after(name + length, "\t[bpf]");

	name[length] = '\0';
	if (name[0] == '$' || text_after(name, ".L")) /* Arm's mapping symbols; local labels */
		return 0;
	symbol.name = name;
	if (strchr("tTwW", type) && !is_end_of_code(name) && !is_withheld) {
		symbol.name_length = length;
		symbol.size = in_module ? MAX_MODULE_FUNCTION : MAX_IMAGE_FUNCTION;
	}
	if (is_landmark(name))
		symbol.flags |= SYMBOL_LOCAL | SYMBOL_OBSOLETE;
	else if (type != 'T')
		symbol.flags |= type == 't' ? SYMBOL_LOCAL : SYMBOL_WEAK;

	if (!in_module && text_equal(name, "_stext"))
		kallsyms->image_start = symbol.start;
	if (!in_module && is_end_of_code(name))
		kallsyms->image_end = MAX(kallsyms->image_end, symbol.start);
	return symtab_add(&kallsyms->symtab, symbol);
}

int kallsyms_read(int fd, bool names_bpf, struct kallsyms *ret)
{
	struct lines_position position = { 0 };
	struct reading reading = { .names_bpf = names_bpf };
	int error = lines_read(fd, &position, MAX_FILE_BYTES, add_line, &reading);

	if (!error)
		error = symtab_finish(&reading.kallsyms.symtab);
	if (error) {
		symtab_release(&reading.kallsyms.symtab);
		return error;
	}
	*ret = reading.kallsyms;
	return 0;
}

uint64_t kallsyms_disguise_offset(const char *function, uint64_t offset)
{
	uint64_t checksum = crc32_z(0, (const Bytef *)function, strlen(function));

	return UINT64_C(1) << 52 | checksum << 20 | offset;
}

uint64_t kallsyms_disguise(const struct kallsyms *kallsyms, uint64_t address)
{
	if (kallsyms->image_start && kallsyms_in_image(kallsyms, address))
		return address - kallsyms->image_start;

	const struct symtab_range *range = symtab_find(&kallsyms->symtab, address);

	if (!range)
		return 0;
	return kallsyms_disguise_offset(symtab_name(&kallsyms->symtab, range),
					address - range->start);
}
