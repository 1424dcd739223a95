/* V8 describes much of itself for debuggers, in integers whose symbols begin with "v8dbg_". */
#include "runtime/v8/layout.h"

#include "base/text.h"
#include "binary/elf/symbol_table.h"
#include "runtime/candidate.h"

/* clang-format off */
static const struct v8_release releases[] = {
	/* V8  Node  script  code: data, flags, size  positions  literals, shared  mode  count */
	{ 10, 2, 18,   32,         16,   48,    40,      32,        2,       6,     15,   0 },
	{ 11, 3, 20,   32,         16,   48,    56,      32,        2,       6,     14,   0 },
	{ 12, 4, 22,   32,          8,   48,    52,      24,        2,       6,     15,   0, 1 },
	{ 13, 6, 24,   40,          8,   52,    56,      24,        3,       7,     17,   4, 1, 1 },
	{ 14, 6, 26,   40,          8,   52,    56,      24,        3,       7,     17,   4, 1, 1, 1, 1 },
};
/* clang-format on */

/* The rest of each name is a type, which changes from release to release. */
static const char *const prefixes[V8_CONSTANTS] = {
	[V8_TAGGED_SIZE] = "TaggedSize",
	[V8_SHARED_TYPE] = "type_SharedFunctionInfo__",
	[V8_SCOPE_TYPE] = "type_ScopeInfo__",
	[V8_SCRIPT_TYPE] = "type_Script__",
	[V8_CODE_TYPE] = "type_Code__",
	[V8_BYTECODE_TYPE] = "type_BytecodeArray__",
	[V8_DEBUG_INFO_TYPE] = "type_DebugInfo__",
	[V8_BASELINE_KIND] = "CodeKindBaseline",
	[V8_FUNCTION_SHARED] = "class_JSFunction__shared__",
	[V8_BYTECODE_START] = "class_BytecodeArray__data__",
	[V8_BODY_TYPE] = "type_Code__",
	[V8_STREAM_TYPE] = "type_InstructionStream__",
	[V8_BODY_START] = "class_Code__instruction_start__",
	[V8_STREAM_START] = "class_InstructionStream__instruction_start__",
	[V8_REGEXP_TYPE] = "type_JSRegExp__",
	[V8_REGEXP_DATA_TYPE] = "type_IrRegExpData__",
	[V8_REGEXP_SOURCE] = "class_JSRegExp__source__",
	[V8_REGEXP_DATA_SOURCE] = "class_RegExpData__source__",
};

/* One that is zero may lie in .bss. */
static uint32_t value_of(const struct binary *binary, const GElf_Sym *symbol)
{
	uint32_t value;

	return binary_copy_at(binary, symbol->st_value, sizeof(value), &value) < 0 ? 0 : value;
}

static void take_constant(const struct binary *binary, const char *name, const GElf_Sym *symbol,
			  struct v8_layout *layout)
{
	if (text_after(name, "frametype_") && strstr(name, "Wasm"))
		layout->wasm_frames |= 1ULL << value_of(binary, symbol) % 64;
	for (size_t i = 0; i < V8_CONSTANTS; i++)
		if (text_ends_with(prefixes[i], "__") ? text_after(name, prefixes[i]) != NULL
						      : text_equal(name, prefixes[i]))
			layout->constants[i] = value_of(binary, symbol);
}

static void take_symbol(const struct binary *binary, const char *name, const GElf_Sym *symbol,
			struct v8_layout *layout)
{
	const char *constant = text_after(name, "v8dbg_");
	const char *member = text_after(name, "_ZN2v88internal");

	if (symbol->st_shndx == SHN_UNDEF)
		return;
	if (constant)
		take_constant(binary, constant, symbol, layout);
	else if (member && text_equal(member, "7Version6major_E"))
		layout->release.major = value_of(binary, symbol);
	else if (member && text_equal(member, "7Version6minor_E"))
		layout->release.minor = value_of(binary, symbol);
	else if (member && text_equal(member, "11interpreter9Bytecodes14kBytecodeSizesE"))
		layout->bytecode_sizes = (struct code_range){ symbol->st_value, symbol->st_size };
}

bool v8_layout_read(const struct candidate *candidate, struct v8_layout *ret)
{
	CLEANUP(symbol_table_release) struct symbol_table table = { 0 };
	struct dynamic_symbol each;
	GElf_Sym symbol;

	memset(ret, 0, sizeof(*ret));
	for (size_t i = 0; i < candidate->dynamic.count; i++)
		if (dynamic_get(&candidate->dynamic, i, &each))
			take_symbol(candidate->binary, each.name, &each.symbol, ret);
	/* Some builds export only its API. */
	if (!ret->release.major && !ret->constants[V8_TAGGED_SIZE] &&
	    !candidate_export(candidate, "_ZN2v82V810GetVersionEv").size)
		return false;
	symbol_table_read(candidate->binary->elf, &table);
	for (size_t i = 0; i < table.count; i++)
		take_symbol(candidate->binary, symbol_table_get(&table, i, &symbol), &symbol, ret);

	for (const struct v8_release *row = releases; row < releases + ARRAY_SIZE(releases); row++)
		if (row->major == ret->release.major && row->minor == ret->release.minor)
			ret->release = *row;
	return true;
}

static bool is_described(const struct v8_layout *layout)
{
	for (enum v8_constant i = 0; i < V8_CONSTANTS; i += i < V8_BODY_TYPE ? 1 : 2)
		if (!(i < V8_BODY_TYPE ? layout->constants[i] : v8_either(layout, i)))
			return false;
	return true;
}

static void list_releases(char *text, size_t size)
{
	snprintf(text, size, "only the versions in these releases of Node.js are read:");
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
		snprintf(text + strlen(text), size - strlen(text), "%s %u", i ? "," : "",
			 releases[i].node);
}

bool v8_layout_check(const struct v8_layout *layout, struct interpreter_words *words)
{
	const struct v8_release *release = &layout->release;
	const char *reason = "";

	snprintf(words->name, sizeof(words->name), "V8");
	if (release->major)
		snprintf(words->name, sizeof(words->name), "V8 %u.%u", release->major,
			 release->minor);
	if (layout->constants[V8_TAGGED_SIZE] == 4)
		reason = "it is built to compress pointers";
	else if (!layout->constants[V8_TAGGED_SIZE] || (release->node && !is_described(layout)))
		reason = "it lacks the symbols v8dbg_*, which describe its objects";
	snprintf(words->reason, sizeof(words->reason), "%s", reason);
	if (!*reason && !release->node)
		list_releases(words->reason, sizeof(words->reason));
	return !*words->reason;
}

struct v8_facts v8_layout_facts(const struct v8_layout *layout)
{
	return (struct v8_facts){ .wasm_frames = layout->wasm_frames,
				  .regexp_type = v8_either(layout, V8_REGEXP_TYPE),
				  .regexp_source = v8_either(layout, V8_REGEXP_SOURCE),
				  .function_shared = layout->constants[V8_FUNCTION_SHARED],
				  .shared_script = layout->release.shared_script,
				  .has_unique_id = layout->release.has_unique_id,
				  .code_data = layout->release.code_data };
}
