#include "binary/symbol/debug_link.h"

#include <stdarg.h>
#include <zlib.h>

#include "base/reader.h"
#include "base/text.h"

#define MAX_CHECKSUMMED (2 * GIB)

/* Not through libelf, which would decompress a section of any size. */
static int read_link(const struct binary *binary, const char *section, struct buffer *out)
{
	GElf_Shdr header;

	if (!binary_section(binary, section, &header) || header.sh_size > PATH_MAX)
		return -ENOENT;
	return binary_read(binary, header.sh_offset, header.sh_size, out);
}

void debug_link_to_separate(const struct binary *binary, struct debug_link *ret)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	*ret = (struct debug_link){ 0 };
	layout_build_id(&binary->layout, ret->build_id);
	if (read_link(binary, ".gnu_debuglink", &bytes) == 0) {
		struct reader reader = reader_of(bytes.data, bytes.size);
		const char *name = reader_string(&reader);

		reader_seek(&reader, ROUND_UP(reader.position, 4));
		ret->crc = reader_u32(&reader);
		if (!reader.failed && !strchr(name, '/'))
			snprintf(ret->name, sizeof(ret->name), "%s", name);
	}
	if (ret->build_id[0] || ret->name[0])
		ret->kind = DEBUG_LINK_SEPARATE;
}

void debug_link_to_shared(const struct binary *binary, struct debug_link *ret)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	*ret = (struct debug_link){ 0 };
	if (read_link(binary, ".gnu_debugaltlink", &bytes))
		return;

	struct reader reader = reader_of(bytes.data, bytes.size);
	const char *name = reader_string(&reader);
	struct layout shared = { .build_id_size = reader_left(&reader) };

	if (shared.build_id_size == 0 || shared.build_id_size > sizeof(shared.build_id))
		return;
	reader_copy(&reader, shared.build_id, shared.build_id_size);
	layout_build_id(&shared, ret->build_id);
	snprintf(ret->name, sizeof(ret->name), "%s", name);
	ret->kind = DEBUG_LINK_SHARED;
}

void debug_link_write(const struct debug_link *link, struct buffer *out)
{
	if (link->kind == DEBUG_LINK_NONE)
		return;
	buffer_append(out, (uint32_t[]){ link->kind, link->crc }, 2 * sizeof(uint32_t));
	buffer_append(out, link->build_id, strnlen(link->build_id, sizeof(link->build_id)));
	buffer_append(out, "", 1);
	buffer_append(out, link->name, strnlen(link->name, sizeof(link->name)));
	buffer_append(out, "", 1);
}

void debug_link_read(struct reader bytes, struct debug_link *ret)
{
	*ret = (struct debug_link){ reader_u32(&bytes) };
	ret->crc = reader_u32(&bytes);
	snprintf(ret->build_id, sizeof(ret->build_id), "%s", reader_string(&bytes));
	snprintf(ret->name, sizeof(ret->name), "%s", reader_string(&bytes));
	if (bytes.failed || ret->kind > DEBUG_LINK_SPLIT)
		ret->kind = DEBUG_LINK_NONE;
}

static bool has_checksum(const struct binary *binary, uint32_t expected)
{
	CLEANUP(buffer_release) struct buffer block = { 0 };
	uint32_t crc = 0;

	if (binary->size > MAX_CHECKSUMMED)
		return false;
	for (uint64_t done = 0; done < binary->size; done += block.size) {
		block.size = 0;
		if (binary_read(binary, done, MIN(binary->size - done, 256 * KIB), &block))
			return false;
		crc = crc32_z(crc, block.data, block.size);
	}
	return crc == expected;
}

bool debug_link_matches(const struct debug_link *link, const struct binary *candidate)
{
	char build_id[BUILD_ID_TEXT_SIZE];

	layout_build_id(&candidate->layout, build_id);
	if (link->build_id[0] && build_id[0])
		return text_equal(link->build_id, build_id);
	return link->kind == DEBUG_LINK_SEPARATE && link->name[0] &&
	       has_checksum(candidate, link->crc);
}

struct search {
	debug_path_visitor *visit;
	void *data;
	int result;
};

PRINTF(2) static void search_try(struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (search->result == 0 && length > 0 && length < PATH_MAX)
		search->result = search->visit(path, search->data);
}

static bool is_well_formed(const struct debug_link *link)
{
	return memchr(link->name, '\0', sizeof(link->name)) &&
	       memchr(link->build_id, '\0', sizeof(link->build_id)) &&
	       link->build_id[strspn(link->build_id, "0123456789abcdef")] == '\0' &&
	       (link->kind == DEBUG_LINK_SHARED || link->kind == DEBUG_LINK_SPLIT ||
		(link->kind == DEBUG_LINK_SEPARATE && !strchr(link->name, '/')));
}

/* A package would have been taken first, if there were a right one. */
static void search_split(struct search *search, const struct debug_link *link, const char *program,
			 const char *directory)
{
	int folder = (int)(path_name(program) - program);
	char paths[sizeof(link->name)];

	if (link->crc == 0) {
		search_try(search, "%s.dwp", program);
		search_try(search, "%s%s.dwp", directory, program);
		search_try(search, "%s/%s.dwp", directory, path_name(program));
	}
	memcpy(paths, link->name, sizeof(paths));
	for (char *rest = paths, *path; (path = strsep(&rest, "\n")) && *path;) {
		search_try(search, "%.*s%s", path[0] == '/' ? 0 : folder, program, path);
		search_try(search, "%.*s%s", folder, program, path_name(path));
		search_try(search, "%s/%s", directory, path_name(path));
	}
}

int debug_link_search(const struct debug_link *link, const char *origin, const char *directory,
		      debug_path_visitor *visit, void *data)
{
	struct search search = { .visit = visit, .data = data };
	int folder = (int)(path_name(origin) - origin); /* its length, with the last slash */
	const char *name = link->name;

	if (!is_well_formed(link))
		return 0;
	if (link->kind == DEBUG_LINK_SPLIT) {
		search_split(&search, link, origin, directory);
		return search.result;
	}
	if (strlen(link->build_id) > 2)
		search_try(&search, "%s/.build-id/%.2s/%s.debug", directory, link->build_id,
			   link->build_id + 2);

	if (name[0] == '/') {
		const char *inside = text_after(name, DEBUG_DIRECTORY "/");

		search_try(&search, "%s", name);
		if (inside && !text_equal(directory, DEBUG_DIRECTORY))
			search_try(&search, "%s/%s", directory, inside);
	} else if (name[0]) {
		search_try(&search, "%.*s%s", folder, origin, name);
		if (link->kind == DEBUG_LINK_SEPARATE) {
			search_try(&search, "%.*s.debug/%s", folder, origin, name);
			search_try(&search, "%s%.*s%s", directory, folder, origin, name);
			search_try(&search, "%s/%s", directory, name);
		}
	}
	return search.result;
}
