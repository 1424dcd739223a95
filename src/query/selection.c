#include "query/selection.h"

#include "base/parse.h"
#include "base/text.h"

int pattern_compile(struct pattern *pattern, const char *text)
{
	if (!*text || regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) != 0)
		return -EINVAL;
	pattern->text = text;
	return 0;
}

const regex_t *pattern_regex(const struct pattern *pattern)
{
	return pattern->text ? &pattern->regex : NULL;
}

void pattern_release(struct pattern *pattern)
{
	if (TAKE(pattern->text))
		regfree(&pattern->regex);
}

int selection_add_glob(struct selection *selection, const char *key, const char *glob)
{
	return array_push(&selection->rules, (struct label_rule){ key, glob });
}

int selection_add_label(struct selection *selection, const char *text)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text)
		return -EINVAL;
	if (text_after(text, "service=")) /* as --by calls it */
		return selection_add_glob(selection, LABEL_SERVICE, equals + 1);

	CLEANUP(freep) char *key = strndup(text, equals - text);

	if (!key || array_push(&selection->keys, key) < 0)
		return -ENOMEM;
	return selection_add_glob(selection, TAKE(key), equals + 1);
}

int selection_add_numbers(struct selection *selection, const char *key, const char *text)
{
	CLEANUP(freep) char *copy = strdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		const char *start = strsep(&word, "-");
		uint64_t first, last;

		if (parse_unsigned(start, &first) < 0 || parse_unsigned(word ?: start, &last) < 0 ||
		    first > last || last > INT32_MAX)
			return -EINVAL;
		if (array_push(&selection->rules,
			       (struct label_rule){ key, .first = first, .last = last }) < 0)
			return -ENOMEM;
	}
	return copy ? 0 : -ENOMEM;
}

struct filter selection_filter(const struct selection *selection)
{
	return (struct filter){
		.rules = selection->rules.items,
		.rule_count = selection->rules.count,
		.modules = selection->modules.items,
		.module_count = selection->modules.count,
		.focus = pattern_regex(&selection->focus),
		.ignore = pattern_regex(&selection->ignore),
	};
}

void selection_release(struct selection *selection)
{
	for (size_t i = 0; i < selection->keys.count; i++)
		free(selection->keys.items[i]);
	free(selection->keys.items);
	free(selection->rules.items);
	free(selection->modules.items);
	pattern_release(&selection->focus);
	pattern_release(&selection->ignore);
}
