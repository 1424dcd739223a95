#include "options/otel.h"

#include <ctype.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#define PREFIX "OTEL_EXPORTER_OTLP_"
#define SERVICE_NAME "service.name"

struct variable {
	const char *name;
	const char *value; /* or NULL */
};

static struct variable variable(const char *name)
{
	const char *value = getenv(name);

	return (struct variable){ name, value && *value ? value : NULL };
}

static struct variable either(const char *own, const char *shared)
{
	return variable(variable(own).value ? own : shared);
}

/* The variable for profiles, or else that for every signal. */
#define SETTING(suffix) either(PREFIX "PROFILES_" suffix, PREFIX suffix)

static bool is(struct variable variable, const char *word)
{
	return variable.value && strcasecmp(variable.value, word) == 0;
}

static int refuse(struct variable variable, const char *expected)
{
	return log_error(-EINVAL, "%s is not valid; expected %s", variable.name, expected);
}

/* The two texts, joined; or NULL. */
static char *keep(struct otel_environment *environment, const char *first, const char *second)
{
	char *text;

	if (array_reserve(&environment->texts, 1) < 0 || asprintf(&text, "%s%s", first, second) < 0)
		return NULL;
	return environment->texts.items[environment->texts.count++] = text;
}

void otel_environment_release(struct otel_environment *environment)
{
	for (size_t i = 0; i < environment->texts.count; i++)
		free(environment->texts.items[i]);
	free(environment->texts.items);
}

/* The transport goes with the endpoint, so --upload-url leaves it to --upload-protocol. */
static int set_endpoint(struct upload_target *target, struct otel_environment *environment)
{
	struct variable endpoint = SETTING("ENDPOINT"), protocol = SETTING("PROTOCOL");
	const char *scheme = "";

	if (target->route.url || !endpoint.value)
		return 0;
	if (is(protocol, "grpc"))
		target->protocol = OTLP_GRPC;
	else if (is(protocol, "http/json"))
		log_warning(0, "%s asks for JSON; profiles go as protobuf", protocol.name);
	else if (protocol.value && !is(protocol, "http/protobuf"))
		return refuse(protocol, "http/protobuf or grpc");
	if (strcasecmp(target->protocol, OTLP_GRPC) != 0)
		target->has_whole_url = text_after(endpoint.name, PREFIX "PROFILES_");
	else if (!strstr(endpoint.value, "://"))
		scheme = is(SETTING("INSECURE"), "true") ? "http://" : "https://";
	environment->url_variable = endpoint.name;
	target->route.url = keep(environment, scheme, endpoint.value);
	return target->route.url ? 0 : -ENOMEM;
}

static int set_transport(struct upload_target *target, const struct otel_overrides *overrides)
{
	struct variable compression = SETTING("COMPRESSION"), timeout = SETTING("TIMEOUT");
	const char **files = target->route.files;
	uint64_t milliseconds;

	files[CREDENTIAL_AUTHORITIES] =
		files[CREDENTIAL_AUTHORITIES] ?: SETTING("CERTIFICATE").value;
	if (!files[CREDENTIAL_CERTIFICATE]) {
		files[CREDENTIAL_CERTIFICATE] = SETTING("CLIENT_CERTIFICATE").value;
		files[CREDENTIAL_KEY] = files[CREDENTIAL_KEY] ?: SETTING("CLIENT_KEY").value;
	}
	target->is_uncompressed = is(compression, "none");
	if (compression.value && !target->is_uncompressed && !is(compression, "gzip"))
		return refuse(compression, "gzip or none");
	if (!timeout.value || overrides->has_timeout)
		return 0;
	if (parse_unsigned(timeout.value, &milliseconds) < 0)
		return refuse(timeout, "a number of milliseconds");
	/* 0 is for no limit. */
	target->route.timeout =
		MIN(milliseconds ?: UINT64_MAX, UPLOAD_MAX_TIMEOUT / MILLISECOND) * MILLISECOND;
	return 0;
}

/* Trims it and undoes percent-encoding, in place. NULL if that is wrong, or hides a control. */
static char *decode(char *text)
{
	size_t length = strlen(text);
	char *end = text;

	while (length && isspace((uint8_t)text[length - 1]))
		text[--length] = '\0';
	for (const char *at = text + strspn(text, " \t"); *at; at++, end++) {
		bool is_escape = *at == '%';

		if (is_escape && !(isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])))
			return NULL;
		*end = (char)(is_escape ? strtol((char[]){ at[1], at[2], '\0' }, NULL, 16) : *at);
		if (iscntrl((uint8_t)*end))
			return NULL;
		at += is_escape ? 2 : 0;
	}
	*end = '\0';
	return text;
}

/* Reads the next of "KEY=VALUE,KEY=VALUE". Returns 1, or 0 at the end, or -EINVAL. */
static int next_pair(char **rest, char **key, char **value)
{
	do
		*value = strsep(rest, ",");
	while (*value && !(*value)[strspn(*value, " \t")]);
	if (!*value)
		return 0;
	*key = decode(strsep(value, "="));
	*value = *value ? decode(*value) : NULL;
	return *key && **key && *value ? 1 : -EINVAL;
}

/* A list has names and values in turn. A later value stands, and an empty one is left out. */
static int put(const char **list, const char *key, const char *value)
{
	size_t i = 0;

	while (list[i] && !text_equal(list[i], key))
		i += 2;
	if (i == 2 * UPLOAD_MAX_PAIRS)
		return -E2BIG;
	if (*value) {
		list[i] = key;
		list[i + 1] = value;
	}
	return 0;
}

static bool is_header_name(const char *name)
{
	while (isalnum((uint8_t)*name) || (*name && strchr("!#$%&'*+-.^_`|~", *name)))
		name++;
	return !*name;
}

static bool option_gives_header(const struct upload_target *target, const char *name)
{
	return (target->route.files[CREDENTIAL_TOKEN] && strcasecmp(name, "Authorization") == 0) ||
	       (target->tenant && strcasecmp(name, "X-Scope-OrgID") == 0);
}

static int set_headers(struct upload_target *target, struct otel_environment *environment)
{
	struct variable headers = SETTING("HEADERS");
	char *rest = keep(environment, "", headers.value ?: ""), *name, *value;
	int r = 0;

	if (!rest)
		return -ENOMEM;
	while (r == 0 && (r = next_pair(&rest, &name, &value)) > 0)
		r = !is_header_name(name)		? -EINVAL
		    : option_gives_header(target, name) ? 0
							: put(target->route.headers, name, value);
	return r < 0 ? refuse(headers,
			      "up to 32 of NAME=VALUE, percent-encoded, with commas between")
		     : 0;
}

static bool option_gives_attribute(const struct otel_overrides *overrides, const char *key)
{
	const char *label = text_equal(key, "host.name") ? "host" : key;

	for (size_t i = 0; i < overrides->label_count; i++)
		if (*(text_after(overrides->labels[i], label) ?: "") == '=')
			return true;
	return overrides->names_services && text_equal(key, SERVICE_NAME);
}

static int put_attribute(struct upload_target *target, const struct otel_overrides *overrides,
			 char *key, char *value)
{
	text_clean(key, strlen(key));
	text_clean(value, strlen(value));
	return option_gives_attribute(overrides, key) ? 0 : put(target->attributes, key, value);
}

static int set_attributes(struct upload_target *target, const struct otel_overrides *overrides,
			  struct otel_environment *environment)
{
	struct variable list = variable("OTEL_RESOURCE_ATTRIBUTES");
	char *rest = keep(environment, "", list.value ?: ""), *key, *value;
	char *service_key = keep(environment, "", SERVICE_NAME);
	char *service = keep(environment, "", variable("OTEL_SERVICE_NAME").value ?: "");
	int r = 0;

	if (!rest || !service_key || !service)
		return -ENOMEM;
	while (r == 0 && (r = next_pair(&rest, &key, &value)) > 0)
		r = put_attribute(target, overrides, key, value);
	if (r == 0 && *service)
		r = put_attribute(target, overrides, service_key, service);
	if (r == 0)
		return 0;
	/* So the specification has it. */
	log_warning(0,
		    "%s is left out; expected up to 32 of KEY=VALUE, percent-encoded, with commas "
		    "between",
		    list.name);
	memset(target->attributes, 0, sizeof(target->attributes));
	return put_attribute(target, overrides, service_key, service);
}

int otel_complete(struct upload_target *target, const struct otel_overrides *overrides,
		  struct otel_environment *environment)
{
	if (strcasecmp(target->protocol, OTLP_HTTP) != 0 &&
	    strcasecmp(target->protocol, OTLP_GRPC) != 0)
		return 0;

	int r = set_endpoint(target, environment);

	if (r == 0 && !target->route.url) {
		log_warning(0, "nothing is uploaded without --upload-url or " PREFIX "ENDPOINT");
		return 0;
	}
	r = r ?: set_transport(target, overrides);
	r = r ?: set_headers(target, environment);
	r = r ?: set_attributes(target, overrides, environment);
	return r == -ENOMEM ? log_error(r, "cannot read the OTEL_* variables: %m") : r;
}
