/* The lines FUNCOUNT and PROCMAPS, a copy of /proc/self/maps, COUNTS, and "0xADDRESS COUNT"... */
#include <ctype.h>

#include "base/parse.h"
#include "base/text.h"
#include "collect/count/read.h"
#include "host/file/proc_maps.h"

#define GRANULE 8 /* addresses are rounded down to this */
#define MAX_MAPPINGS 4096

struct funcount_mapping {
	struct mmap_event mmap;
	struct called_binary *binary; /* once a count has needed it */
};

struct funcount {
	struct calls *calls;
	char *rest;
	size_t line_number;
	ARRAY(struct funcount_mapping) mappings; /* of code, in files */
};

static void funcount_release(struct funcount *funcount)
{
	free(funcount->mappings.items);
}

/* The next line that is not blank, or NULL. */
static char *next_line(struct funcount *funcount)
{
	for (char *line; (line = strsep(&funcount->rest, "\n"));) {
		size_t length = strlen(line);

		funcount->line_number++;
		while (length && isspace((unsigned char)line[length - 1]))
			line[--length] = '\0';
		if (length)
			return line;
	}
	return NULL;
}

static bool next_line_is(struct funcount *funcount, const char *text)
{
	const char *line = next_line(funcount);

	return line && text_equal(line, text);
}

static int read_mappings(struct funcount *funcount)
{
	struct funcount_mapping mapping = { 0 };
	bool executable;
	int r = 0;

	for (char *line; r == 0 && (line = next_line(funcount));) {
		if (text_equal(line, "COUNTS"))
			return 0;
		if (!proc_maps_parse(line, &mapping.mmap, &executable) ||
		    mapping.mmap.start >= mapping.mmap.end ||
		    funcount->mappings.count == MAX_MAPPINGS)
			return -EBADMSG;
		if (executable && mapping.mmap.path[0] == '/')
			r = array_push(&funcount->mappings, mapping);
	}
	return r < 0 ? r : -EBADMSG;
}

static struct funcount_mapping *mapping_at(const struct funcount *funcount, uint64_t address)
{
	for (size_t i = 0; i < funcount->mappings.count; i++) {
		struct funcount_mapping *mapping = &funcount->mappings.items[i];

		if (address >= mapping->mmap.start && address < mapping->mmap.end)
			return mapping;
	}
	return NULL;
}

static int add_count(struct funcount *funcount, uint64_t address, uint64_t count)
{
	struct funcount_mapping *mapping = mapping_at(funcount, address);

	if (!mapping)
		return calls_add(funcount->calls,
				 (struct called_function){ NULL, address, address, count });
	if (!mapping->binary)
		mapping->binary = calls_binary_or_warn(funcount->calls, mapping->mmap.path, NULL);
	if (!mapping->binary)
		return -ENOMEM;

	/*
	 * Rounding may have moved the address into the function before. No counted address lies in
	 * a function's last few bytes, so one that holds the granule's end has the better claim.
	 */
	uint64_t offset = address - mapping->mmap.start + mapping->mmap.offset;
	uint64_t rest = GRANULE - 1 - address % GRANULE;
	uint64_t shift = called_binary_function(mapping->binary, offset + rest) ? rest : 0;

	return calls_add(funcount->calls, (struct called_function){ mapping->binary, offset + shift,
								    address + shift, count });
}

static int read_counts(struct funcount *funcount)
{
	int r = 0;

	for (char *line; r == 0 && (line = next_line(funcount));) {
		char *rest = line;
		uint64_t address = text_after(line, "0x") ? strtoull(line, &rest, 16) : 0, count;

		if (rest == line || !isblank((unsigned char)*rest) ||
		    parse_unsigned(rest + strspn(rest, " \t"), &count) < 0)
			return -EBADMSG;
		r = add_count(funcount, address, count);
	}
	return r;
}

static int funcount_add(struct calls *calls, struct input *input)
{
	CLEANUP(funcount_release) struct funcount funcount = { calls };
	const char *expected = "PROCMAPS";
	int r = input_read_text(input);

	if (r < 0)
		return r;
	funcount.rest = (char *)input->bytes.data;
	if (strlen(funcount.rest) != input->bytes.size)
		return input_error(input, -EBADMSG, "it holds a NUL byte, so it is damaged");

	r = next_line_is(&funcount, "FUNCOUNT") && next_line_is(&funcount, expected) ? 0 : -EBADMSG;
	if (r == 0) {
		expected = "a line of /proc/PID/maps, or COUNTS";
		r = read_mappings(&funcount);
	}
	if (r == 0) {
		expected = "0xADDRESS COUNT";
		r = read_counts(&funcount);
	}
	if (r == -EBADMSG)
		return input_error(input, r, "line %zu: expected %s", funcount.line_number,
				   expected);
	return r < 0 ? input_error(input, r, "%m") : 0;
}

bool funcount_recognise(const uint8_t *head, size_t size)
{
	size_t length = strlen("FUNCOUNT");

	return size > length && memcmp(head, "FUNCOUNT", length) == 0 &&
	       (head[length] == '\n' || head[length] == '\r');
}

int funcount_read(struct input *input)
{
	return calls_read(input, funcount_add);
}
