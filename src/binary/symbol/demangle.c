/*
 * libiberty does the demangling. It has no option to leave out template arguments, nor the
 * parameters of an enclosing function, so the short style is cut from its text afterwards.
 */
#include "binary/symbol/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/reader.h"
#include "base/text.h"
#include "binary/symbol/plt.h"
#include "binary/symbol/symtab.h"

/* libiberty's own guard stops at 1,024 bytes, which real names pass. This one bounds its stack. */
#define MAX_MANGLED (8 * KIB)
/* Back-references let a short name expand exponentially. */
#define MAX_DEMANGLED (256 * KIB)
/* D's demangler cannot be stopped, so its input is bounded. Every back-reference has a Q. */
#define MAX_D_MANGLED (2 * KIB)
#define MAX_D_REFERENCES 28

struct output {
	struct buffer *text;
	jmp_buf too_long;
};

typedef int demangler(const char *mangled, int options, demangle_callbackref callback, void *data);

static void output_append(const char *text, size_t size, void *data)
{
	struct output *output = data;

	if (output->text->size + size > MAX_DEMANGLED)
		longjmp(output->too_long, 1); /* the only way to stop libiberty */
	buffer_append(output->text, text, size);
}

static bool run_demangler(demangler *function, const char *name, int options, struct buffer *out)
{
	struct output output = { .text = out };

	out->size = 0;
	if (setjmp(output.too_long) != 0)
		return false;
	if (!function(name, options, output_append, &output))
		return false;
	buffer_append(out, "", 1);
	return !out->failed;
}

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/* The length of `operator<<` or its like, whose brackets open nothing; 0 if none is at `at`. */
static size_t operator_length(const char *text, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "()",	 "<",  ">" };
	const char *sign = *at == 'o' ? text_after(at, "operator") : NULL;

	if (!sign || (at > text && is_word(at[-1])))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (text_after(sign, signs[i]))
			return sign - at + strlen(signs[i]);
	return 0;
}

/* The length of the sign in `(a)<<(b)` or its like. libiberty puts all of `a > b` in brackets. */
static size_t comparison_length(const char *at)
{
	size_t length = at[-1] == ')' ? strspn(at, "<>=") : 0;

	return length && at[length] == '(' && !text_after(at, ">(") ? length : 0;
}

/* What follows the bracket that closes the one at `at`, which is not the start of the text. */
static const char *skip_brackets(const char *text, const char *at)
{
	int angles = 0, rounds = 0;

	do {
		size_t sign = MAX(operator_length(text, at), comparison_length(at));

		if (*at == '(' || *at == ')')
			rounds += *at == '(' ? 1 : -1;
		else if (!sign && rounds == 0)
			angles += (*at == '<') - (*at == '>' && at[-1] != '-');
		at += sign ? sign : 1;
	} while (*at && (angles > 0 || rounds > 0));
	return at;
}

/* If something that the short style omits is at `at`, what follows it; otherwise `at`. */
typedef const char *omitter(const char *text, const char *at);

static const char *omit_cplusplus(const char *text, const char *at)
{
	const char *end;

	if (text_after(at, "[abi:") && strchr(at, ']'))
		return strchr(at, ']') + 1;
	if (text_after(at, " <")) /* as in `operator<< <char>` */
		at++;
	if (at == text || (*at != '<' && *at != '(') || text_after(at, "(anonymous namespace)"))
		return at;

	end = skip_brackets(text, at);
	return *at == '(' && text_after(end, " const") ? end + strlen(" const") : end;
}

/* Keeps the angles that name a method's type: `<T as Trait>::f` and `m::<impl Trait for T>::f`. */
static const char *omit_rust(const char *text, const char *at)
{
	const char *start = at;
	int depth = 0;

	if (text_after(at, "::<") && !text_after(at, "::<impl "))
		at += 2;
	else if (*at != '<' || at == text || !is_word(at[-1]))
		return at;
	for (; *at; at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-' && at[-1] != '.');
		if (depth == 0)
			return at + 1;
	}
	return start;
}

/* Parameters, with the attributes after them, and template arguments: `!(int)`. */
static const char *omit_d(const char *text, const char *at)
{
	const char *start = at + (*at == '!');
	int depth = 0;

	if (*start != '(' || at == text)
		return at;
	for (const char *end = start; *end; end++) {
		depth += (*end == '(') - (*end == ')');
		if (depth == 0)
			return end[1] == ' ' ? strchrnul(end, '.') : end + 1;
	}
	return at;
}

static bool run_d_demangler(const char *name, struct buffer *out)
{
	size_t references = 0;

	if (!text_after(name, "_D") || strlen(name) > MAX_D_MANGLED)
		return false;
	for (const char *at = name; *at; at++)
		references += *at == 'Q';

	CLEANUP(freep)
	char *text = references <= MAX_D_REFERENCES ? dlang_demangle(name, DMGL_DLANG) : NULL;
	out->size = 0;
	buffer_append_string(out, text);
	return text && strlen(text) <= MAX_DEMANGLED && !out->failed;
}

static void shorten(struct buffer *name, omitter *omit)
{
	CLEANUP(freep) char *text = strdup((const char *)name->data);

	if (!text)
		return;
	name->size = 0;
	for (const char *at = text; *at;) {
		const char *next = omit(text, at);

		if (next == at) {
			size_t length = operator_length(text, at);

			next = at + (length ? length : 1);
			buffer_append(name, at, next - at);
		}
		at = next;
	}
	buffer_append(name, "", 1);
}

static bool demangle_bare(const char *name, bool full, struct buffer *out)
{
	int options = DMGL_NO_RECURSE_LIMIT | (full ? DMGL_PARAMS | DMGL_ANSI : 0);
	omitter *omit;

	/* Rust comes first, since its older scheme is also valid C++. */
	if (run_demangler(rust_demangle_callback, name, full ? DMGL_VERBOSE : 0, out))
		omit = omit_rust;
	else if (run_demangler(cplus_demangle_v3_callback, name, options, out))
		omit = omit_cplusplus;
	else if (run_d_demangler(name, out))
		omit = omit_d;
	else
		return false;
	if (!full)
		shorten(out, omit);
	return true;
}

/* Where the number begins that LLVM adds to make a static function's name unique, or NULL. */
static const char *find_hash(const char *name)
{
	static const char *const marks[] = { ".__uniq.", ".llvm." };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		const char *mark = strstr(name, marks[i]);

		if (mark && isdigit((unsigned char)mark[strlen(marks[i])]))
			return mark;
	}
	return NULL;
}

static const char *demangle_one(const char *name, enum demangle_style style, struct buffer *out)
{
	const char *suffix = text_ends_with(name, PLT_SUFFIX) ? PLT_SUFFIX : "";
	const char *hash = style == DEMANGLE_SHORT ? find_hash(name) : NULL;
	size_t length = hash ? (size_t)(hash - name) : strlen(name) - strlen(suffix);
	char bare[MAX_MANGLED];

	if (style == DEMANGLE_NONE || length == 0 || length >= sizeof(bare))
		return name;
	memcpy(bare, name, length);
	bare[length] = '\0';

	if (!demangle_bare(bare, style == DEMANGLE_FULL, out)) {
		if (!hash)
			return name;
		out->size = 0;
		buffer_append_string(out, bare);
	}
	if (!out->failed) {
		out->size--;
		buffer_append_string(out, suffix);
	}
	return out->failed || !out->data[0] ? name : (const char *)out->data;
}

static bool is_listed(const struct buffer *list, const char *name)
{
	for (struct reader reader = reader_of(list->data, list->size); reader_left(&reader);)
		if (text_equal(reader_string(&reader), name))
			return true;
	return false;
}

/* Instances of one template have one short name, which is given once. */
static const char *demangle_joined(const char *names, enum demangle_style style, struct buffer *out)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };
	CLEANUP(buffer_release) struct buffer given = { 0 };
	CLEANUP(freep) char *copy = strdup(names);

	out->size = 0;
	for (char *name = copy, *next; name && out->size < MAX_DEMANGLED; name = next) {
		next = strstr(name, SYMTAB_OR);
		if (next) {
			*next = '\0';
			next += strlen(SYMTAB_OR);
		}

		const char *readable = demangle_one(name, style, &room);
		if (is_listed(&given, readable))
			continue;
		if (given.size > 0)
			buffer_append(out, SYMTAB_OR, strlen(SYMTAB_OR));
		buffer_append(out, readable, strlen(readable));
		buffer_append_string(&given, readable);
	}
	buffer_append(out, "", 1);
	return out->failed || !out->data[0] ? names : (const char *)out->data;
}

const char *demangle(const char *name, enum demangle_style style, struct buffer *out)
{
	if (style != DEMANGLE_NONE && strstr(name, SYMTAB_OR))
		return demangle_joined(name, style, out);
	return demangle_one(name, style, out);
}

const char *demangle_source_name(const char *name, enum demangle_style style, struct buffer *out)
{
	if (style != DEMANGLE_SHORT || !strchr(name, '<') || strlen(name) > MAX_DEMANGLED)
		return name;
	out->size = 0;
	buffer_append_string(out, name);
	if (!out->failed)
		shorten(out, omit_cplusplus);
	return out->failed || !out->data[0] ? name : (const char *)out->data;
}

const char *demangle_go_name(const char *name, enum demangle_style style, struct buffer *out)
{
	const char *first = strchr(name, '[');
	const char *last = first ? strrchr(first, ']') : NULL;

	if (style != DEMANGLE_SHORT || !last || first == name)
		return name;
	out->size = 0;
	buffer_append(out, name, first - name);
	buffer_append(out, "[...", strlen("[..."));
	buffer_append_string(out, last);
	return out->failed ? name : (const char *)out->data;
}

const char *demangle_ada_name(const char *name, enum demangle_style style, struct buffer *out)
{
	bool is_wanted = style != DEMANGLE_NONE && strlen(name) < MAX_MANGLED;
	CLEANUP(freep) char *text = is_wanted ? ada_demangle(name, DMGL_GNAT) : NULL;

	if (!text || text[0] == '<' || text_equal(text, name)) /* <name> is what it does not know */
		return demangle(name, style, out);
	out->size = 0;
	buffer_append_string(out, text);
	return out->failed ? name : (const char *)out->data;
}
