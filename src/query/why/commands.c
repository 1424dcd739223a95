#include "query/why/commands.h"

#include "base/text.h"
#include "format/phrase.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@"
#define GLOB_SIGNS "*?[\\"
#define REGEX_SIGNS ".[\\()*+?{|^$"

struct word {
	const char *key; /* comes first, with '='; or NULL */
	const char *text;
	size_t size;	    /* of the text; 0 for all of it */
	const char *signs;  /* which get a backslash; or NULL */
	const char *before; /* these two get none; or NULL */
	const char *after;
};

static void put_quoted(const char *text, size_t size, const char *signs, FILE *out)
{
	for (size_t i = 0; i < size && text[i]; i++) {
		if (strchr(signs, text[i]))
			fputc('\\', out);
		if (text[i] == '\'')
			fputs("'\\''", out);
		else
			fputc(text[i], out);
	}
}

static void put_word(const char *option, struct word word, FILE *out)
{
	bool is_plain = !word.after && !word.text[strspn(word.text, PLAIN)] &&
			(!word.key || !word.key[strspn(word.key, PLAIN)]);

	fprintf(out, "%s %s%s", option, is_plain ? "" : "'", word.before ?: "");
	if (word.key) {
		put_quoted(word.key, SIZE_MAX, "", out);
		fputc('=', out);
	}
	put_quoted(word.text, word.size ?: SIZE_MAX, word.signs ?: "", out);
	fprintf(out, "%s%s", word.after ?: "", is_plain ? "" : "'");
}

static struct phrase shortest_timestamp(uint64_t wall)
{
	struct phrase time = phrase_timestamp(wall);

	return text_ends_with(time.text, ".000Z") ? phrase_format("%.19sZ", time.text) : time;
}

/* Rounded inwards, since a window that overlaps a range counts whole. */
static void put_range(const char *before, const char *between, struct range range, FILE *out)
{
	fprintf(out, "%s%s%s%s", before, shortest_timestamp(ROUND_UP(range.from, MILLISECOND)).text,
		between, shortest_timestamp(range.to).text);
}

/* Of two rules with one key either will do, so the cause's takes the place of the user's. */
static void put_choice(const struct answer *answer, const struct cause *cause, FILE *out)
{
	const struct history_options *options = answer->history.options;
	const struct origin *origin = &cause->origin;
	const char *key = origin->is_storm ? LABEL_LINEAGE
			  : cause->group   ? options->label ?: LABEL_SERVICE
					   : "";

	for (size_t i = 0; options->filter && i < options->filter->rule_count; i++) {
		const struct label_rule *rule = &options->filter->rules[i];

		if (!text_equal(rule->key, key))
			put_word(" --label", (struct word){ rule->key, rule->glob }, out);
	}
	if (origin->is_storm)
		put_word(" --label",
			 (struct word){ key, origin->lineage, origin->lineage_size, GLOB_SIGNS,
					.after = "*" },
			 out);
	else if (cause->group && *cause->group && !options->label)
		put_word(" --service", (struct word){ .text = cause->group, .signs = GLOB_SIGNS },
			 out);
	else if (cause->group)
		put_word(" --label", (struct word){ key, cause->group, .signs = GLOB_SIGNS }, out);
}

enum purpose {
	FOR_GRAPH,
	FOR_DIFFERENCE,
	FOR_DETAIL,
};

static void put_command(const struct answer *answer, enum purpose purpose, bool names_folder,
			FILE *out)
{
	const struct cause *cause = answer->causes;
	const struct code_place *place = &cause->culprit.own;
	const char *folder = answer->history.options->folder;

	fputs(purpose == FOR_DIFFERENCE ? "pilotlight diff" : "pilotlight report", out);
	if (names_folder)
		put_word("", (struct word){ .text = folder, .before = *folder == '-' ? "./" : "" },
			 out);
	if (purpose == FOR_DIFFERENCE) {
		put_range(" --before ", "..", answer->quiet, out);
		put_range(" --after ", "..", answer->time, out);
	} else {
		put_range(" --from ", " --to ", answer->time, out);
	}
	put_choice(answer, cause, out);
	if (cause->departure == MORE_WAITING)
		fputs(" --time off-cpu --idle", out);
	if (purpose == FOR_GRAPH)
		fputs(" -o why.html", out);
	else if (purpose == FOR_DETAIL && cause->origin.is_storm)
		fputs(" --by " LABEL_LINEAGE, out);
	else if (purpose == FOR_DETAIL)
		put_word(place->line ? " --source" : " --callers",
			 (struct word){ NULL, place->function, 0, REGEX_SIGNS, "^", "$" }, out);
}

static bool is_of_use(const struct answer *answer, enum purpose purpose)
{
	const struct cause *cause = answer->causes;

	if (purpose == FOR_DIFFERENCE)
		return answer->quiet.to;
	if (purpose == FOR_DETAIL)
		return cause->origin.is_storm || cause->culprit.place.function;
	return cause->episode.level > 0;
}

int commands_make(struct commands *commands, const struct answer *answer, bool names_folder)
{
	for (enum purpose purpose = 0; answer->cause_count && purpose <= FOR_DETAIL; purpose++) {
		size_t size;

		if (!is_of_use(answer, purpose))
			continue;

		char **line = &commands->lines[commands->count++];
		FILE *out = open_memstream(line, &size);

		if (!out)
			return -ENOMEM;
		put_command(answer, purpose, names_folder, out);
		if (fclose(out) != 0)
			return -ENOMEM;
		text_clean(*line, size);
	}
	return 0;
}

void commands_release(struct commands *commands)
{
	while (commands->count)
		free(commands->lines[--commands->count]);
}
