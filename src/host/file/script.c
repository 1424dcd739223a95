#include "host/file/script.h"

#include "base/reader.h"
#include "base/text.h"

/* Options that give the program as text, such as -c and -e, are left out, and so end the search. */
struct interpreter {
	const char *names;	/* without a version; each between spaces */
	const char *flags;	/* letters that take no value */
	const char *attached;	/* those that take the rest of their word */
	const char *valued;	/* those that take the next word, if they end their own */
	const char *long_flags; /* each between spaces */
	char script_option;	/* or 0 */
	bool operand_is_text;
	bool dashes_mean_input; /* after "--" come the arguments of standard input's program */
	bool has_settings;	/* any --NAME=VALUE and --no-NAME */
};

static const struct interpreter interpreters[] = {
	{ " sh ash bash dash ksh mksh zsh ", "abefhklmnpruvxBCEHPT", "", "oO",
	  " --login --noprofile --norc --posix --verbose " },
	{ " python pypy ", "bBdEiIOPqRsSuvx", "WX", "WX", "" },
	{ " perl ", "0123456789adflnpstTuUwWX", ":CDFiImM", "I", "" },
	{ " ruby ", "012adlnpsvwWy", ":EFiIr", "EIr", " --disable-gems --jit --verbose --yjit ",
	  .has_settings = true },
	{ " node nodejs ", "", "", "r",
	  " --enable-source-maps --expose-gc --inspect --interpreted-frames-native-stack --jitless "
	  "--perf-basic-prof --perf-prof --trace-warnings ",
	  .has_settings = true },
	{ " php ", "CHnq", "cdz", "cdz", "", 'f', .dashes_mean_input = true },
	{ " lua luajit ", "EvW", "l", "l", "" },
	{ " tclsh ", "", "", "", "", .dashes_mean_input = true },
	{ " awk gawk mawk ", "", "Fv", "Fv", "", 'f', .operand_is_text = true },
};

static bool is_listed(const char *list, const char *word, size_t length)
{
	for (const char *at = list; (at = strchr(at, ' ')); at++)
		if (length && strncmp(at + 1, word, length) == 0 && at[1 + length] == ' ')
			return true;
	return false;
}

static const struct interpreter *interpreter_of(const char *path)
{
	const char *name = path_name(path);
	size_t length = strcspn(name, "0123456789");

	/* Only a version may follow, as in python3.13t: sh4-linux-gnu-gcc is no shell. */
	if (name[length + strspn(name + length, "0123456789.dmt")])
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
		if (is_listed(interpreters[i].names, name, length))
			return &interpreters[i];
	return NULL;
}

static bool is_harmless(const struct interpreter *interpreter, const char *option)
{
	if (is_listed(" --eval --print --run ", option, strcspn(option, "=")))
		return false;
	return is_listed(interpreter->long_flags, option, strlen(option)) ||
	       (interpreter->has_settings && (strchr(option, '=') || text_after(option, "--no-")));
}

/* Steps over a word of options, and their value. Returns false if that ends the search. */
static bool skip_letters(const struct interpreter *interpreter, const char *letters,
			 struct reader *words, const char **script)
{
	letters += strspn(letters, interpreter->flags);
	if (!*letters)
		return true;
	if (*letters == interpreter->script_option) {
		*script = letters[1] ? letters + 1 : reader_string(words);
		return false;
	}
	if (!letters[1] && strchr(interpreter->valued, *letters))
		return reader_string(words), true;
	return strchr(interpreter->attached, *letters);
}

const char *script_in(const char *arguments, size_t size)
{
	struct reader words = reader_of(arguments, size);
	const struct interpreter *interpreter = interpreter_of(reader_string(&words));
	const char *script = NULL;

	for (bool goes_on = interpreter; goes_on && reader_left(&words);) {
		const char *word = reader_string(&words);

		if (text_equal(word, "--") && interpreter->dashes_mean_input)
			break;
		if (text_equal(word, "--") || (*word != '-' && *word != '+')) {
			word = *word == '-' ? reader_string(&words) : word;
			script = interpreter->operand_is_text ? NULL : word;
			break;
		}
		if (word[1] == '-')
			goes_on = is_harmless(interpreter, word);
		else /* "-" alone is standard input */
			goes_on = word[1] && skip_letters(interpreter, word + 1, &words, &script);
	}
	return script && *script && !text_equal(script, "-") && !words.failed ? script : NULL;
}
