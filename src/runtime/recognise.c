#include "runtime/recognise.h"

#include "base/text.h"
#include "runtime/candidate.h"

#define for_each_language(language) \
	for (enum language language = LANGUAGE_NONE + 1; (language) < LANGUAGES; (language)++)

enum runtime_id language_runtime_id(enum language language)
{
	enum runtime_id id = 0;

	while (!runtime_table[id]->interpreter ||
	       runtime_table[id]->interpreter->language != language)
		id++;
	return id;
}

void interpreter_recognise(struct binary *binary, struct interpreter_facts *ret)
{
	struct candidate candidate = { binary };

	memset(ret, 0, sizeof(*ret));
	if (!binary_is_native(binary))
		return;
	dynamic_read(binary, &candidate.dynamic);
	for_each_language(language)
	{
		ret->language = language;
		if (interpreter_kind(language)->recognise(&candidate, ret))
			break;
		ret->language = LANGUAGE_NONE;
	}
	/* Where a thread's state is kept depends on libc. */
	if (ret->layout && ret->layout != LAYOUT_OF_VM && !ret->root &&
	    !candidate_uses_glibc(&candidate))
		facts_refuse(ret, REFUSED_LIBC);
	dynamic_release(&candidate.dynamic);
}

bool interpreter_facts_valid(const struct interpreter_facts *facts)
{
	if (facts->language >= LANGUAGES || facts->refusal >= REFUSALS)
		return false;
	if (language_vm(facts->language))
		return facts->layout == LAYOUT_OF_VM;
	return facts->layout < VM_LAYOUTS &&
	       (!facts->layout || vm_layouts[facts->layout].language == facts->language);
}

static void list_versions(enum language language, char *text, size_t size)
{
	const char *before = "only these versions are read: ";

	for (const struct vm_layout *row = vm_layouts; row < vm_layouts + VM_LAYOUTS; row++)
		if (row->language == language) {
			snprintf(text + strlen(text), size - strlen(text), "%s%u.%u%s", before,
				 row->major, row->minor, row->free_threaded ? "t" : "");
			before = ", ";
		}
}

struct interpreter_words interpreter_words(const struct interpreter_facts *facts)
{
	static const char *const reasons[REFUSALS] = {
		[REFUSED_LIBC] = "it is not linked dynamically with glibc",
		[REFUSED_THREADED] = "it is a threaded (ZTS) build",
		[REFUSED_DEBUG] = "it is a debug build",
		[REFUSED_HIDDEN] = "its evaluator cannot be found without its symbols",
	};
	struct interpreter_words words = { 0 };

	snprintf(words.name, sizeof(words.name), "%s %u.%u%s",
		 interpreter_kind(facts->language)->name, facts->major, facts->minor,
		 facts->free_threaded ? "t" : "");
	if (!facts->layout && facts->refusal == REFUSED_VERSION)
		list_versions(facts->language, words.reason, sizeof(words.reason));
	else if (!facts->layout)
		snprintf(words.reason, sizeof(words.reason), "%s", reasons[facts->refusal]);
	return words;
}

static unsigned language_bit(const char *word, size_t length)
{
	for_each_language(language)
	{
		const char *keyword = interpreter_kind(language)->keyword;

		if (strlen(keyword) == length && memcmp(keyword, word, length) == 0)
			return LANGUAGE_BIT(language);
	}
	return 0;
}

int languages_parse(const char *text, unsigned *ret)
{
	unsigned languages = 0;

	if (text_equal(text, "all") || text_equal(text, "none")) {
		*ret = text_equal(text, "all") ? ALL_LANGUAGES : 0;
		return 0;
	}
	do {
		size_t length = strcspn(text, ",");

		if (!language_bit(text, length))
			return -EINVAL;
		languages |= language_bit(text, length);
		text += length;
	} while (*text++);
	*ret = languages;
	return 0;
}
