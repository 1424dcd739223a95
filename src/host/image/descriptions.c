#include "host/image/descriptions.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/recognise.h"

#define IDLE_TIME (30 * SECOND)

struct code_key {
	uint64_t tgid;
	uint64_t fingerprint;
};

static void drop_volume(struct described_volume *volume)
{
	volume_release(&volume->names);
	intern_release(&volume->contents);
	intern_release(&volume->fingerprints);
	free(volume->codes.items);
	free(volume->rows.items);
	free(volume->code_numbers.items);
	*volume = (struct described_volume){ 0 };
}

void descriptions_release(struct descriptions *all)
{
	for (size_t i = 0; i < ARRAY_SIZE(all->volumes); i++)
		drop_volume(&all->volumes[i]);
}

static void begin_volume(struct descriptions *all, uint64_t time)
{
	drop_volume(&all->volumes[1]);
	all->volumes[1] = all->volumes[0];
	all->volumes[0] = (struct described_volume){ .names.begun_at = time };
	if (all->slots)
		memset(all->slots, 0, DESCRIBED_SLOTS * sizeof(*all->slots));
}

static bool make_room(struct descriptions *all, uint64_t time)
{
	static const struct volume_limits limits = { 12 * MIB, 10 * SECOND, 5 * MINUTE };
	struct described_volume *volume = &all->volumes[0];
	size_t bytes = intern_footprint(&volume->contents) +
		       intern_footprint(&volume->fingerprints) +
		       volume->rows.capacity * sizeof(*volume->rows.items);
	enum volume_state state = volume_state(&volume->names, &limits, bytes, time);

	if (state == VOLUME_DONE)
		begin_volume(all, time);
	return state != VOLUME_FULL;
}

void descriptions_tick(struct descriptions *all, uint64_t now)
{
	if (all->was_used) {
		all->used_at = now;
	} else if (all->used_at + IDLE_TIME < now &&
		   (all->volumes[0].codes.count || all->volumes[1].codes.count)) {
		begin_volume(all, now);
		all->used_at = now;
	}
	all->was_used = false;
}

static void append_code_point(struct buffer *out, uint32_t point)
{
	char bytes[TEXT_MAX_ENCODED];

	buffer_append(out, bytes, text_encode(point, bytes));
}

/*
 * Appends UTF-8, up to any NUL: PHP ends the name of an anonymous class so. Returns false if that
 * is no text, as memory that was freed meanwhile would be.
 */
static bool append_text(struct buffer *out, struct reader text, uint8_t width)
{
	if (width == 3 || width > 4)
		return false;
	while (reader_left(&text) >= MAX(width, 1U)) {
		uint32_t point = width == 4   ? reader_u32(&text)
				 : width == 2 ? reader_u16(&text)
					      : reader_u8(&text);

		if (!point)
			break;
		if ((point < ' ' && point != '\t' && point != '\n') || point > 0x10ffff)
			return false;
		if (width)
			append_code_point(out, point);
		else
			buffer_append(out, &(uint8_t){ point }, 1);
	}
	return true;
}

/* As module_name() reads it: the first line, the name and the file. */
static bool write_function(const struct description *description, const struct reader *pieces,
			   struct buffer *out)
{
	const struct interpreter_kind *kind =
		interpreter_kind(vm_layouts[description->layout].language);
	bool is_text = true;

	buffer_append(out, &description->first_line, sizeof(description->first_line));
	if (pieces[PIECE_SCOPE].size && pieces[PIECE_NAME].size) {
		is_text &= append_text(out, pieces[PIECE_SCOPE], description->widths[PIECE_SCOPE]);
		buffer_append(out, "::", 2);
	}
	is_text &= append_text(out, pieces[PIECE_NAME], description->widths[PIECE_NAME]);
	buffer_append_string(out,
			     out->size == sizeof(description->first_line) ? kind->top_name : "");
	is_text &= append_text(out, pieces[PIECE_FILE], description->widths[PIECE_FILE]);
	buffer_append_string(out, "");
	return is_text && !out->failed;
}

static int read_code(struct described_volume *volume, struct modules *modules,
		     const struct description *description, struct reader body,
		     struct described_code *ret)
{
	const struct vm_layout *layout = &vm_layouts[description->layout];
	const struct interpreter_kind *kind = interpreter_kind(layout->language);
	CLEANUP(buffer_release) struct buffer function = { 0 };
	struct reader pieces[PIECES];

	for (size_t i = 0; i < PIECES; i++)
		pieces[i] = reader_slice(&body, description->sizes[i]);
	if (body.failed || !write_function(description, pieces, &function))
		return -EBADMSG;

	struct module *module = volume_module(&volume->names, modules, layout->language);
	int number =
		module ? intern_add(&module->functions, function.data, function.size) : -ENOMEM;
	struct line_tables tables = { layout, description->first_line, pieces[PIECE_LINES],
				      pieces[PIECE_LINE_INDEX] };
	size_t first_row = volume->rows.count;

	if (number < 0 || (kind->read_lines && kind->read_lines(&tables, &volume->rows) < 0))
		return -ENOMEM;
	*ret = (struct described_code){ module, number, first_row, volume->rows.count - first_row };
	return 0;
}

/* The number of a description's code, which is read if it is new. */
static int code_number(struct described_volume *volume, struct modules *modules,
		       const uint8_t *bytes, size_t size)
{
	const size_t skipped = offsetof(struct description, first_line);
	struct reader body = reader_of(bytes, size);
	struct description description;
	struct described_code code;

	reader_copy(&body, &description, sizeof(description));
	if (body.failed || description.layout == LAYOUT_NONE || description.layout >= VM_LAYOUTS)
		return -EBADMSG;

	int number = intern_find(&volume->contents, bytes + skipped, size - skipped);

	if (number >= 0)
		return number;
	number = array_reserve(&volume->codes, 1)
			 ?: read_code(volume, modules, &description, body, &code)
			 ?: intern_add(&volume->contents, bytes + skipped, size - skipped);
	if (number >= 0)
		volume->codes.items[volume->codes.count++] = code;
	return number;
}

void descriptions_add(struct descriptions *all, struct modules *modules, const void *bytes,
		      size_t size, uint64_t time)
{
	struct described_volume *volume = &all->volumes[0];
	int code = make_room(all, time) ? code_number(volume, modules, bytes, size) : -ENOSPC;

	all->was_used = true;
	if (code < 0 || array_reserve(&volume->code_numbers, 1) < 0)
		return;

	int number = intern_add(&volume->fingerprints, bytes, sizeof(struct code_key));

	if (number < 0)
		return;
	volume->code_numbers.items[number] = code;
	volume->code_numbers.count = intern_count(&volume->fingerprints);
}

static uint32_t line_at(const struct described_volume *volume, const struct described_code *code,
			uint32_t position)
{
	size_t low = 0, high = code->row_count;

	if (!module_runtime(code->module)->interpreter->read_lines)
		return position;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (volume->rows.items[code->first_row + middle].position <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? volume->rows.items[code->first_row + low - 1].line : 0;
}

struct module *descriptions_find(struct descriptions *all, uint64_t tgid,
				 const struct chain_link *link, uint64_t *ret_place)
{
	struct code_key key = { tgid, link->fingerprint };

	all->was_used = true;
	for (const struct described_volume *volume = all->volumes;
	     volume < all->volumes + ARRAY_SIZE(all->volumes); volume++) {
		int number = intern_find(&volume->fingerprints, &key, sizeof(key));

		if (number < 0)
			continue;

		const struct described_code *code =
			&volume->codes.items[volume->code_numbers.items[number]];

		*ret_place = DESCRIBED_PLACE(code->function, line_at(volume, code, link->position));
		return code->module;
	}
	if (all->slots && all->slots[link->fingerprint % DESCRIBED_SLOTS] == link->fingerprint)
		all->slots[link->fingerprint % DESCRIBED_SLOTS] = 0;
	return NULL;
}
