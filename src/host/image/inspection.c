#include "host/image/inspection.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/elf/dynamic.h"
#include "binary/symbol/symbols.h"
#include "binary/unwind/compile.h"
#include "binary/unwind/derive/derive.h"
#include "binary/unwind/gopclntab.h"
#include "binary/unwind/patch.h"

#define FIELD "%-17s"

static const char *register_name(uint8_t reg)
{
	static const char *const names[R_CFA + 1] = { REGISTER_NAMES, "cfa" };

	return names[reg];
}

static void print_value(const char *name, uint8_t from, int32_t offset)
{
	bool is_loaded = from & FROM_MEMORY;

	if (from == FROM_NOWHERE) {
		printf(" %s=?", name);
		return;
	}
	printf(" %s=%s%s", name, is_loaded ? "[" : "", register_name(from & FROM_REG_MASK));
	if (offset)
		printf("%+d", offset);
	if (is_loaded)
		putchar(']');
}

static void print_rule(const struct rule *rule)
{
	static const char *const kinds[RULE_KINDS] = {
		[RULE_NONE] = "none",
		[RULE_STEP] = "step",
		[RULE_DEREF] = "step",
		[RULE_CLONE] = "clone",
		[RULE_SWITCH] = "switch",
		[RULE_LEAP] = "leap",
		[RULE_HOP] = "hop",
		[RULE_HOP_DEREF] = "hop",
		[RULE_SIGNAL] = "signal",
		[RULE_OUTERMOST] = "outermost",
		[RULE_UNSUPPORTED] = "unsupported",
		[RULE_GOROUTINE] = "goroutine",
		[RULE_DERIVED] = "derived",
		[RULE_DERIVED_DEREF] = "derived",
		[RULE_BUILTIN] = "builtin",
	};

	fputs(kinds[rule->kind], stdout);
	if (rule_loads_cfa(rule)) {
		printf(" cfa=[%s%+d", register_name(rule->cfa_reg), rule->cfa_offset);
		if (rule->cfa_index < FROM_NOWHERE)
			printf("+8*%s", register_name(rule->cfa_index));
		printf("]%+d", rule->cfa_addend);
	} else if (rule->kind == RULE_STEP || rule->kind == RULE_CLONE ||
		   rule_may_switch_stacks(rule) || rule->kind == RULE_DERIVED ||
		   rule->kind == RULE_BUILTIN) {
		printf(" cfa=%s%+d", register_name(rule->cfa_reg), rule->cfa_offset);
	} else {
		return;
	}
	if (rule->cfa_index == CFA_ABOVE_SP)
		printf("+%s", register_name(R_SP));
	print_value("ra", rule->ra_from, rule->ra_offset);
	if (rule->fp_from != R_FP || rule->fp_offset)
		print_value(register_name(R_FP), rule->fp_from, rule->fp_offset);
	if (rule->bx_from != R_BX || rule->bx_offset)
		print_value(register_name(R_BX), rule->bx_from, rule->bx_offset);
}

/* What is done with each row: it is printed, or else counted. */
struct survey {
	const struct binary *binary;
	bool lists_rows;
	uint64_t code_bytes;
	ARRAY(struct patch_range) code; /* in order, and far apart */
	size_t code_passed;
	uint64_t reached; /* the end of the last row */
	uint64_t bytes[RULE_KINDS];
};

/* By ELF address, as objdump and readelf count. A gap may reach beyond the code, and is cut. */
static void survey_row(struct survey *survey, uint64_t from, uint64_t to, const struct rule *rule)
{
	const struct layout *layout = &survey->binary->layout;

	survey->bytes[rule->kind] += to - from;
	survey->reached = to;
	for (uint32_t i = 0; survey->lists_rows && i < layout->segment_count; i++) {
		const struct code_segment *code = &layout->segments[i];
		uint64_t start = MAX(from, code->offset);
		uint64_t end = MIN(to, code->offset + code->size);

		if (start >= end)
			continue;
		printf("%08" PRIx64 "-%08" PRIx64 " ", start - code->offset + code->address,
		       end - code->offset + code->address);
		print_rule(rule);
		putchar('\n');
	}
}

static void survey_gap(struct survey *survey, uint64_t to)
{
	if (survey->reached < to)
		survey_row(survey, survey->reached, to, &(struct rule){ .kind = RULE_NONE });
}

/* Derives the part that a sample would, but shows only what lies in `code`. */
static int survey_patch(struct survey *survey, struct patch_range part, struct patch_range code)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	int r = patch_derive(survey->binary, part, &bytes);
	struct table patch = { (const void *)bytes.data, bytes.size };

	for (struct table_span span = { 0 }; r == 0 && table_next_span(patch, &span);) {
		uint64_t start = MAX(span.start, code.start), end = MIN(span.end, code.end);

		if (span.rule.kind == RULE_NONE || start >= end)
			continue;
		survey_gap(survey, start);
		survey_row(survey, start, end, &span.rule);
	}
	return r;
}

static int survey_unread(struct survey *survey, struct table table, struct table_span unread)
{
	int r = 0;

	for (uint64_t at = unread.start; r == 0 && survey->code_passed < survey->code.count;) {
		struct patch_range code = survey->code.items[survey->code_passed];

		at = MAX(at, code.start);
		if (at >= unread.end)
			break;
		if (at >= code.end) {
			survey->code_passed++;
			continue;
		}

		struct patch_range part = patch_range_at(table, at);

		r = survey_patch(survey, part, code);
		at = part.end;
	}
	survey_gap(survey, unread.end);
	return r;
}

/* Goes through the rows as they would be if all of the code were sampled. */
static int survey_table(struct survey *survey, struct table table)
{
	int r = 0;

	for (struct table_span span = { 0 }; r == 0 && table_next_span(table, &span);) {
		survey->reached = span.start;
		if (span.rule.kind == RULE_UNREAD)
			r = survey_unread(survey, table, span);
		else
			survey_row(survey, span.start, span.end, &span.rule);
	}
	return r;
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct patch_range *)a)->start,
		       ((const struct patch_range *)b)->start);
}

/* No part is then derived twice. */
static void join_near_code(struct survey *survey)
{
	struct patch_range *code = survey->code.items;
	size_t last = 0;

	qsort(code, survey->code.count, sizeof(*code), by_start);
	for (size_t i = 1; i < survey->code.count; i++)
		if (code[i].start / DERIVE_WINDOW > code[last].end / DERIVE_WINDOW)
			code[++last] = code[i];
		else
			code[last].end = MAX(code[last].end, code[i].end);
	survey->code.count = last + 1;
}

/* Sections tell better, where there are any: an executable segment may hold constants too. */
static int find_code(struct survey *survey)
{
	const struct binary *binary = survey->binary;
	uint64_t in_sections = 0;
	GElf_Shdr header;

	for (uint32_t i = 0; i < binary->layout.segment_count; i++)
		survey->code_bytes += binary->layout.segments[i].size;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;

		struct patch_range code = { header.sh_offset, header.sh_offset + header.sh_size };

		in_sections += header.sh_size;
		if (header.sh_size && header.sh_type != SHT_NOBITS &&
		    array_push(&survey->code, code) < 0)
			return -ENOMEM;
	}
	survey->code_bytes = MIN(survey->code_bytes, in_sections ?: UINT64_MAX);
	if (!survey->code.count)
		return array_push(&survey->code, ((struct patch_range){ 0, UINT64_MAX }));
	join_near_code(survey);
	return 0;
}

static const char *machine_name(const struct binary *binary)
{
	switch (binary->header.e_machine) {
	case EM_X86_64:
		return binary->header.e_ident[EI_CLASS] == ELFCLASS64 ? "x86-64" : "x32";
	case EM_386:
		return "i386";
	case EM_AARCH64:
		return "arm64";
	default:
		return "foreign";
	}
}

static const char *type_name(const struct binary *binary)
{
	if (binary->header.e_type == ET_EXEC)
		return "executable";
	if (binary->header.e_type != ET_DYN)
		return "file that is neither an executable nor a library";
	return dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE ? "position-independent executable"
							    : "shared library";
}

static void print_text(const char *field, const char *text)
{
	char clean[PATH_MAX];

	snprintf(clean, sizeof(clean), "%s", text);
	text_clean(clean, strlen(clean));
	printf(FIELD "%s\n", field, clean);
}

static void print_identity(const char *path, const struct binary *binary)
{
	char build_id[BUILD_ID_TEXT_SIZE];

	layout_build_id(&binary->layout, build_id);
	print_text("File:", path);
	printf(FIELD "%s %s\n", "Type:", machine_name(binary), type_name(binary));
	printf(FIELD "%s\n", "Build ID:", *build_id ? build_id : "none");
}

static int print_names(const struct binary *binary)
{
	static const struct {
		enum symbol_source source;
		const char *name;
	} sources[] = {
		{ SYMBOLS_GO, ".gopclntab" },  { SYMBOLS_DWARF, "DWARF" },
		{ SYMBOLS_SYMTAB, ".symtab" }, { SYMBOLS_MINI_DEBUG, ".gnu_debugdata" },
		{ SYMBOLS_DYNSYM, ".dynsym" },
	};
	CLEANUP(symbols_freep) struct symbols *symbols = NULL;
	const char *separator = "";

	int r = symbols_from_elf(binary->fd, &symbols);
	if (r < 0)
		return r;

	printf(FIELD, "Names from:");
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (symbols_sources(symbols) & sources[i].source) {
			printf("%s%s", separator, sources[i].name);
			separator = ", ";
		}
	}
	puts(*separator ? "" : "nothing");

	const struct debug_link *link = symbols_wanted(symbols);
	if (link && *link->name)
		print_text("Debug link:", link->name);
	return 0;
}

static void print_go_inlines(const struct binary *binary)
{
	CLEANUP(gopclntab_freep) struct gopclntab *table = NULL;

	if (gopclntab_open_with_inlines(binary, &table) == 0 && gopclntab_lacks_inlines(table))
		printf(FIELD "cannot be read from this Go's table; they show as " GO_UNKNOWN_INLINED
			     "\n",
		       "Inlined calls:");
}

static void print_share(const char *field, uint64_t bytes, uint64_t total)
{
	printf(FIELD "%" PRIu64 " bytes, %.2f%%\n", field, bytes,
	       total ? 100.0 * (double)bytes / (double)total : 0);
}

static void print_coverage(const struct survey *survey, struct table table,
			   const uint64_t *by_source)
{
	static const char *const sources[UNWIND_SOURCES] = {
		[UNWIND_EH_FRAME] = "  .eh_frame:",	  [UNWIND_GO] = "  .gopclntab:",
		[UNWIND_DEBUG_FRAME] = "  .debug_frame:", [UNWIND_V8] = "  V8's builtins:",
		[UNWIND_STUBS] = "  known stubs:",
	};
	const struct table_header *header = table_header(table);
	uint64_t covered = 0;
	uint64_t derived = survey->bytes[RULE_DERIVED] + survey->bytes[RULE_DERIVED_DEREF];

	for (int kind = RULE_NONE + 1; kind < RULE_KINDS; kind++)
		covered += survey->bytes[kind];

	uint64_t total = MAX(survey->code_bytes, covered);
	printf(FIELD "%" PRIu64 " bytes, with the padding between functions\n", "Code:", total);
	print_share("Unwind coverage:", covered, total);
	for (size_t i = 0; i < UNWIND_SOURCES; i++)
		if (by_source[i])
			print_share(sources[i], by_source[i], total);
	if (derived)
		print_share("  instructions:", derived, total);
	print_share("Unsupported:", survey->bytes[RULE_UNSUPPORTED], total);
	printf(FIELD "%u\n" FIELD "%u\n", "Rows:", header->row_count, "Rules:", header->rule_count);
	printf(FIELD "%zu\n", "Table bytes:", table.size);
	if (header->row_count)
		printf(FIELD "%.2f\n", "Bytes a row:", (double)table.size / header->row_count);
}

static int refuse(const char *path, int error)
{
	switch (error) {
	case -ENOEXEC:
		return log_error(error, "%s is not an ELF file; give an executable or a library",
				 path);
	case -EBADMSG:
		return log_error(error, "%s has broken ELF headers; is it a whole copy?", path);
	case -EOPNOTSUPP:
		return log_error(
			error, "%s has no unwind table: only " ARCH_NAME " code is unwound", path);
	case -EFBIG:
		return log_error(error, "the unwind table of %s would exceed %u MiB", path,
				 TABLE_MAX_BYTES >> 20);
	default:
		return log_error(error, "cannot read %s: %m", path);
	}
}

static int describe(const char *path, struct binary *binary, bool lists_rows)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	uint64_t by_source[UNWIND_SOURCES];
	int r = 0;

	if (!lists_rows) {
		print_identity(path, binary);
		r = print_names(binary);
		print_go_inlines(binary);
	}
	if (r < 0)
		return r;

	r = unwind_compile(binary, &bytes, by_source);
	if (r == -EOPNOTSUPP && !lists_rows) {
		printf(FIELD "none: only " ARCH_NAME " code is unwound\n", "Unwind coverage:");
		return 0;
	}
	if (r < 0)
		return r;

	struct table table = { (const void *)bytes.data, bytes.size };
	struct survey survey = { binary, lists_rows };

	r = find_code(&survey) ?: survey_table(&survey, table);
	if (r == 0 && !lists_rows)
		print_coverage(&survey, table, by_source);
	free(survey.code.items);
	return r;
}

int inspection_print(const char *path, int fd, bool lists_rows)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;

	int r = binary_open(fd, &binary);
	if (r < 0)
		return refuse(path, r);

	uint64_t whole = binary_whole_size(binary);
	if (whole > binary->size)
		return log_error(-EBADMSG,
				 "%s is cut short: it has %" PRIu64
				 " bytes, and its headers describe %" PRIu64,
				 path, binary->size, whole);

	r = describe(path, binary, lists_rows);
	return r < 0 ? refuse(path, r) : 0;
}
