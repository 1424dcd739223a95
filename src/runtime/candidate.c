#include "runtime/candidate.h"

#include "base/text.h"
#include "binary/elf/symbol_table.h"
#include "binary/unwind/cfi.h"

#define MAX_FUNCTION_BYTES (4 * MIB)

struct code_range candidate_export(const struct candidate *candidate, const char *name)
{
	struct dynamic_symbol each;

	for (size_t i = 0; i < candidate->dynamic.count; i++)
		if (dynamic_get(&candidate->dynamic, i, &each) &&
		    each.symbol.st_shndx != SHN_UNDEF && text_equal(each.name, name))
			return (struct code_range){ each.symbol.st_value, each.symbol.st_size };
	return (struct code_range){ 0 };
}

struct code_range candidate_symbol(const struct candidate *candidate, const char *name)
{
	CLEANUP(symbol_table_release) struct symbol_table table = { 0 };
	GElf_Sym symbol;

	symbol_table_read(candidate->binary->elf, &table);
	for (size_t i = 0; i < table.count; i++)
		if (text_equal(symbol_table_get(&table, i, &symbol), name) &&
		    symbol.st_shndx != SHN_UNDEF)
			return (struct code_range){ symbol.st_value, symbol.st_size };
	return (struct code_range){ 0 };
}

bool candidate_text_after(const struct candidate *candidate, const char *prefix, char *text,
			  size_t size)
{
	CLEANUP(buffer_release) struct buffer constants = { 0 };

	if (binary_read_section(candidate->binary, ".rodata", &constants) < 0 || !constants.size)
		return false;

	const uint8_t *found = memmem(constants.data, constants.size, prefix, strlen(prefix));
	struct reader reader = reader_of(constants.data, constants.size);

	if (!found)
		return false;
	reader_seek(&reader, found - constants.data + strlen(prefix));
	snprintf(text, size, "%s", reader_string(&reader));
	return true;
}

bool candidate_uses_glibc(const struct candidate *candidate)
{
	const struct buffer *strings = &candidate->dynamic.strings;

	return strings->size && memmem(strings->data, strings->size, "GLIBC_", strlen("GLIBC_"));
}

/* Where the instruction at the reader would jump to, counted from there, if it may go far; or 0. */
static int64_t far_jump(struct reader code)
{
	if (HAS_LINK_REGISTER) {
		uint32_t word = reader_u32(&code);

		return word >> 26 == 0x05 ? (int32_t)(word << 6) / 16 : 0;
	}

	uint8_t opcode = reader_u8(&code);

	if (opcode == 0xe9)
		return 5 + (int64_t)(int32_t)reader_u32(&code);
	if (opcode == 0x0f && reader_u8(&code) >> 4 == 8)
		return 6 + (int64_t)(int32_t)reader_u32(&code);
	return 0;
}

/* The other functions into which one seems to jump. Its bytes are searched, not decoded. */
struct exits {
	struct cfi cfi;
	struct exit {
		uint32_t to_start;
		uint32_t to_middle;
	} * counts; /* for each entry of the index */
};

static void exits_release(struct exits *exits)
{
	cfi_release(&exits->cfi);
	free(exits->counts);
}

/* `function` is of offsets. Returns how many counts there are. */
static size_t exits_find(struct exits *exits, const struct binary *binary,
			 struct code_range function)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	if (function.size > MAX_FUNCTION_BYTES ||
	    binary_read(binary, function.start, function.size, &bytes) < 0 ||
	    cfi_load(&exits->cfi, binary, CFI_EH_FRAME) < 0)
		return 0;
	exits->counts = calloc(exits->cfi.index.count + 1, sizeof(*exits->counts));
	if (!exits->counts)
		return 0;
	for (size_t at = 0; at < bytes.size; at += CODE_ALIGNMENT) {
		uint64_t target =
			function.start + at + far_jump(reader_of(bytes.data + at, bytes.size - at));
		const struct fde_entry *entry =
			code_range_holds(function, target) ? NULL : cfi_find(&exits->cfi, target);

		if (entry && target == entry->offset)
			exits->counts[entry - exits->cfi.index.items].to_start++;
		else if (entry)
			exits->counts[entry - exits->cfi.index.items].to_middle++;
	}
	return exits->cfi.index.count;
}

/* The compiler's cold part of a function, which has no symbol in a stripped file. */
static struct code_range cold_part(const struct binary *binary, struct code_range function)
{
	CLEANUP(exits_release) struct exits exits = { 0 };
	struct code_range best = { 0 };
	uint32_t most = 1; /* a single jump may be some other instruction's bytes */

	for (size_t i = exits_find(&exits, binary, function); i--;) {
		const struct fde_entry *entry = &exits.cfi.index.items[i];

		if (exits.counts[i].to_middle > most) {
			most = exits.counts[i].to_middle;
			best = (struct code_range){ entry->offset, entry->size };
		}
	}
	return best;
}

struct code_range candidate_tail_callee(const struct candidate *candidate,
					struct code_range function)
{
	const struct code_segment *text =
		layout_at_address(&candidate->binary->layout, function.start);
	CLEANUP(exits_release) struct exits exits = { 0 };
	struct code_range best = { 0 };

	if (!text)
		return best;
	function.start += text->offset - text->address;
	for (size_t i = exits_find(&exits, candidate->binary, function); i--;) {
		const struct fde_entry *entry = &exits.cfi.index.items[i];

		if (exits.counts[i].to_start && entry->size > best.size)
			best = (struct code_range){ entry->offset - text->offset + text->address,
						    entry->size };
	}
	return best;
}

void facts_read_version(struct interpreter_facts *facts, const char *text)
{
	char *rest;

	facts->major = strtoul(text, &rest, 10);
	facts->minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
}

void facts_refuse(struct interpreter_facts *facts, enum refusal refusal)
{
	facts->layout = LAYOUT_NONE;
	facts->refusal = refusal;
}

const struct vm_layout *facts_choose_layout(struct interpreter_facts *facts)
{
	for (size_t row = LAYOUT_NONE + 1; row < VM_LAYOUTS; row++) {
		const struct vm_layout *layout = &vm_layouts[row];

		if (layout->language == facts->language && layout->major == facts->major &&
		    layout->minor == facts->minor &&
		    layout->free_threaded == facts->free_threaded) {
			facts->layout = row;
			return layout;
		}
	}
	facts_refuse(facts, REFUSED_VERSION);
	return NULL;
}

void facts_place(struct interpreter_facts *facts, const struct candidate *candidate,
		 struct code_range evaluator, uint64_t root)
{
	const struct layout *layout = &candidate->binary->layout;
	const struct code_segment *text =
		evaluator.size ? layout_at_address(layout, evaluator.start) : layout->segments;

	if (!text || !text->size) {
		facts_refuse(facts, REFUSED_HIDDEN);
		return;
	}
	facts->text = (struct code_range){ text->offset, text->size };
	facts->root = root ? root - text->address + text->offset : 0;
	if (!evaluator.size)
		return;
	evaluator.start += text->offset - text->address;
	facts->evaluator[0] = evaluator;
	facts->evaluator[1] = cold_part(candidate->binary, evaluator);
}
