#include "options/config.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"
#include "options/config_file.h"
#include "options/trust.h"

#define ENVIRONMENT_PREFIX "PILOTLIGHT_"
#define MAX_KEY 64
#define ORIGIN_COLUMN 40

struct loader {
	const struct option_group *groups;
	struct config config;
};

static void setting_release(struct setting *setting)
{
	free(setting->text);
	free(setting->origin);
}

void config_release(struct config *config)
{
	for (size_t i = 0; i < config->settings.count; i++)
		setting_release(&config->settings.items[i]);
	free(config->settings.items);
	*config = (struct config){ 0 };
}

static int add(struct config *config, const struct cli_option *option, const char *text,
	       const char *origin)
{
	struct setting setting = { option, strdup(text), origin ? strdup(origin) : NULL };

	if (setting.text && (setting.origin || !origin) &&
	    array_push(&config->settings, setting) == 0)
		return 0;
	setting_release(&setting);
	return config_fault(-ENOMEM, "cannot read the configuration: %m");
}

/* Takes an option back to its default. */
static int reset(struct config *config, const struct cli_option *option)
{
	size_t kept = 0;

	for (size_t i = 0; i < config->settings.count; i++)
		if (config->settings.items[i].option == option)
			setting_release(&config->settings.items[i]);
		else
			config->settings.items[kept++] = config->settings.items[i];
	config->settings.count = kept;
	return option->initial ? add(config, option, option->initial, "default") : 0;
}

static int on_argument(void *config, UNUSED const struct option_group *group,
		       const struct cli_option *option, const char *text)
{
	return add(config, option, text ? text : "true", NULL) < 0 ? EXIT_FAILURE : -1;
}

int config_from_arguments(const struct command *command, const struct option_group *groups,
			  char **argv, struct config *ret, struct operands *ret_operands)
{
	CLEANUP(config_release) struct config config = { 0 };
	int status = options_scan(command, groups, argv, on_argument, &config, ret_operands);

	if (status < 0) {
		*ret = config;
		config = (struct config){ 0 };
	}
	return status;
}

/* "Output_Dir", "output dir" and "--output-dir" are all one key. */
static void normalize(const char *key, char ret[static MAX_KEY])
{
	size_t length = 0;

	for (key += strspn(key, "-"); *key && length < MAX_KEY - 1; key++)
		ret[length++] = (char)(strchr("_ \t", *key) ? '-' : tolower((unsigned char)*key));
	ret[length] = '\0';
}

static size_t edit_distance(const char a[static MAX_KEY], const char *b)
{
	size_t length = strlen(a), row[MAX_KEY];

	for (size_t i = 0; i < MAX_KEY; i++)
		row[i] = i;
	for (; *b; b++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + (a[i - 1] != *b);

			diagonal = row[i];
			row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

/* Returns whether the nearest option is the very one. */
static bool find_key(const struct option_group *groups, const char *key,
		     const struct cli_option **ret_nearest)
{
	size_t least = SIZE_MAX;
	char name[MAX_KEY];

	normalize(key, name);
	for_each_option(group, option, groups) {
		size_t distance = edit_distance(name, option->name);

		if (distance < least && !(option->traits & OPTION_NO_KEY)) {
			least = distance;
			*ret_nearest = option;
		}
	}
	return least == 0;
}

static int set_flag(struct config *config, const struct cli_option *option, const char *text,
		    const char *origin)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return i % 2 ? add(config, option, "true", origin) : reset(config, option);
	return config_fault(-EINVAL, "%s: %s: '%s' is not valid; expected true or false", origin,
			    option->name, text);
}

static int set(struct config *config, const struct cli_option *option, const char *text,
	       const char *origin)
{
	if (text && !*text)
		return reset(config, option);
	if (!option->value)
		return set_flag(config, option, text ? text : "true", origin);
	if (!text)
		return config_fault(-EINVAL, "%s: expected %s = %s", origin, option->name,
				    option->value);
	return add(config, option, text, origin);
}

static int on_key(void *context, const char *key, const char *value, const char *origin)
{
	struct loader *loader = context;
	const struct cli_option *option = NULL;

	if (find_key(loader->groups, key, &option))
		return set(&loader->config, option, value, origin);
	if (!value && strpbrk(key, " \t"))
		return config_fault(-EINVAL, "%s: expected KEY = VALUE", origin);
	return config_fault(-EINVAL, "%s: unknown key '%s'; the nearest is '%s'", origin, key,
			    option ? option->name : "");
}

static int is_config_file(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".conf");
}

static int read_folder(struct loader *loader, const char *folder)
{
	CLEANUP(freep) struct dirent **entries = NULL;
	CLEANUP(closep) int fd = trust_open(folder);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	int count = scandirat(fd, ".", &entries, is_config_file, alphasort);
	int r = count < 0 ? last_error() : 0;

	if (r < 0)
		return config_fault(r, "cannot read %s: %m", folder);
	for (int i = 0; i < count; i++) {
		char path[PATH_MAX + NAME_MAX + 2];

		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		if (r == 0)
			r = config_file_read(path, on_key, loader);
		free(entries[i]);
	}
	return r;
}

/* Only the default file may be missing. */
static int read_files(struct loader *loader, const char *chosen)
{
	const char *path = chosen && *chosen ? chosen : DEFAULT_CONFIG_FILE;
	bool absent = path != chosen && access(path, F_OK) < 0 && errno == ENOENT;
	int r = absent ? 0 : config_file_read(path, on_key, loader);
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*sconf.d", (int)(path_name(path) - path), path);
	return r < 0 ? r : read_folder(loader, folder);
}

/* Kubernetes makes up such variables for a Service of our name, so a strange one is no error. */
static int read_variable(struct loader *loader, const char *variable)
{
	CLEANUP(freep) char *name = strdup(variable);
	char *values = name ? strchr(name, '=') : NULL, *rest = NULL;
	const struct cli_option *option = NULL;
	int r = 0;

	if (!values)
		return name ? 0 : config_fault(-ENOMEM, "cannot read the environment: %m");
	*values++ = '\0';
	if (!find_key(loader->groups, name + strlen(ENVIRONMENT_PREFIX), &option)) {
		if (option && !text_equal(name, ENVIRONMENT_PREFIX "CONFIG"))
			log_warning(0, "%s is ignored; the nearest key is '%s'", name,
				    option->name);
		return 0;
	}
	/* A variable that came out empty by mistake must not drop a scope or an exclusion. */
	if (!*values && !option_is_list(option))
		return reset(&loader->config, option);
	for (const char *value = strtok_r(values, "\r\n", &rest); r == 0 && value;
	     value = strtok_r(NULL, "\r\n", &rest))
		r = set(&loader->config, option, value, name);
	return r;
}

static int gather(struct loader *loader, const struct config *arguments)
{
	const char *chosen = config_value(arguments, "config");
	int r = 0;

	for_each_option(group, option, loader->groups)
		if (r == 0)
			r = reset(&loader->config, option);
	if (r == 0)
		r = read_files(loader, chosen ? chosen : getenv(ENVIRONMENT_PREFIX "CONFIG"));
	for (char **variable = environ; r == 0 && *variable; variable++)
		if (text_after(*variable, ENVIRONMENT_PREFIX))
			r = read_variable(loader, *variable);
	for (size_t i = 0; r == 0 && i < arguments->settings.count; i++)
		r = add(&loader->config, arguments->settings.items[i].option,
			arguments->settings.items[i].text, NULL);
	return r;
}

/* The first setting of an option from `*index` on, or NULL. */
static const struct setting *next_of(const struct config *config, const struct cli_option *option,
				     size_t *index)
{
	while (*index < config->settings.count)
		if (config->settings.items[(*index)++].option == option)
			return &config->settings.items[*index - 1];
	return NULL;
}

int config_load(const struct command *command, const struct option_group *groups,
		const struct config *arguments, struct config *ret)
{
	struct loader loader = { groups };
	int r = gather(&loader, arguments);

	for_each_option(group, option, groups) {
		const struct setting *setting;

		for (size_t i = 0; r == 0 && (setting = next_of(&loader.config, option, &i));)
			if (option_apply(command, group, option, setting->text, setting->origin) >=
			    0)
				r = -EINVAL;
	}
	if (r < 0)
		config_release(&loader.config);
	else
		*ret = loader.config;
	return r;
}

const char *config_value(const struct config *config, const char *name)
{
	for (size_t i = config->settings.count; i--;)
		if (text_equal(config->settings.items[i].option->name, name))
			return config->settings.items[i].text;
	return NULL;
}

bool config_is_set(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->settings.count; i++) {
		const struct setting *setting = &config->settings.items[i];

		if (text_equal(setting->option->name, name) &&
		    !text_equal(setting->origin ?: "", "default"))
			return true;
	}
	return false;
}

/* As next_of, but only those that count: each of a list's, or else the last. */
static const struct setting *next_in_force(const struct config *config,
					   const struct cli_option *option, size_t *index)
{
	const struct setting *setting = next_of(config, option, index), *later;

	while (!option_is_list(option) && (later = next_of(config, option, index)))
		setting = later;
	return setting;
}

bool config_differs(const struct config *a, const struct config *b, const struct cli_option *option)
{
	for (size_t i = 0, j = 0;;) {
		const struct setting *x = next_in_force(a, option, &i),
				     *y = next_in_force(b, option, &j);

		if (!x || !y)
			return x || y;
		if (!text_equal(x->text, y->text))
			return true;
	}
}

/* Quotes cannot be escaped, so a value with both kinds goes without. */
static const char *quote_for(const char *text)
{
	if (strchr(text, '"'))
		return strchr(text, '\'') ? "" : "'";
	return strpbrk(text, " #;'") ? "\"" : "";
}

static void print_setting(const struct setting *setting, FILE *out)
{
	char shown[OPTION_SHOWN_SIZE];
	const char *text = option_shown(setting->text, shown);
	const char *quote = quote_for(text);
	int width = fprintf(out, "%s = %s%s%s", setting->option->name, quote, text, quote);

	fprintf(out, "%*s # %s\n", MAX(ORIGIN_COLUMN - width, 0), "",
		setting->origin ? setting->origin : "command line");
}

void config_print(const struct config *config, const struct option_group *groups, FILE *out)
{
	for_each_option(group, option, groups) {
		size_t i = 0;
		const struct setting *setting = next_in_force(config, option, &i);

		if (option->traits & OPTION_NO_KEY)
			continue;
		if (!setting && option->help)
			fprintf(out, "#%s =\n", option->name);
		for (; setting; setting = next_in_force(config, option, &i))
			print_setting(setting, out);
	}
}
