#include "cli/network_options.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/token.h"
#include "daemon/listener.h"
#include "daemon/net_process.h"

#define GO_ON (-1)
#define NAME_OF(id, name) name,

static const char *option_protocol(const char *text, void *field)
{
	static const char *const names[] = { EXPORTERS(NAME_OF) };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcasecmp(text, names[i]) == 0)
			return option_string(text, field);
	return EXPORTER_NAMES;
}

/* It goes into a header. */
static const char *option_line(const char *text, void *field)
{
	for (const char *at = text; *at; at++)
		if (iscntrl((uint8_t)*at))
			return "one line of text";
	return option_string(text, field);
}

static const char *option_address(const char *text, void *field)
{
	if (listener_parse_address(text, &(struct sockaddr_storage){ 0 }) < 0)
		return "a numeric ADDR:PORT, such as 127.0.0.1:9464, [::1]:9464 or :9464";
	return option_string(text, field);
}

#define AT(member) offsetof(struct network_settings, member)
#define ROUTE(member) AT(upload.target.route.member)

const struct cli_option upload_option_table[] = {
	{ "upload-url", 0, "URL", option_string, ROUTE(url), NULL, "send windows to this server",
	  OPTION_RELOADS },
	{ "upload-protocol", 0, "NAME", option_protocol, AT(upload.target.protocol), "pyroscope",
	  EXPORTER_NAMES, OPTION_RELOADS },
	{ "upload-labels", 0, "KEY[,KEY]", option_line, AT(upload_labels),
	  "service_name,host,namespace,container_name,state,idle",
	  "the labels to send, besides those of --label", OPTION_RELOADS },
	{ "upload-interval", 0, "DURATION", option_duration, AT(upload.interval), NULL,
	  "merge so many windows into each upload", OPTION_RELOADS },
	{ "upload-max-age", 0, "DURATION", option_duration, AT(upload.max_age), NULL,
	  "give up on older windows (55m for Pyroscope)", OPTION_RELOADS },
	{ "upload-timeout", 0, "DURATION", option_duration, ROUTE(timeout), "30s",
	  "the longest that a request may take", OPTION_RELOADS },
	{ "upload-token-file", 0, "FILE", option_string, ROUTE(files[CREDENTIAL_TOKEN]), NULL,
	  "a bearer token, or the password of --upload-user", OPTION_RELOADS },
	{ "upload-user", 0, "NAME", option_line, ROUTE(user), NULL, "use basic authentication",
	  OPTION_RELOADS },
	{ "upload-tenant", 0, "ID", option_line, AT(upload.target.tenant), NULL,
	  "send this as X-Scope-OrgID", OPTION_RELOADS },
	{ "upload-ca-file", 0, "FILE", option_string, ROUTE(files[CREDENTIAL_AUTHORITIES]), NULL,
	  "trust these authorities, not the system's", OPTION_RELOADS },
	{ "upload-cert-file", 0, "FILE", option_string, ROUTE(files[CREDENTIAL_CERTIFICATE]), NULL,
	  "a client certificate, in PEM", OPTION_RELOADS },
	{ "upload-key-file", 0, "FILE", option_string, ROUTE(files[CREDENTIAL_KEY]), NULL,
	  "its key, if that is in another file", OPTION_RELOADS },
	{ "upload-proxy", 0, "URL", option_line, ROUTE(proxy), NULL, "connect through this proxy",
	  OPTION_RELOADS | OPTION_URL },
	{ 0 },
};

const struct cli_option listen_option_table[] = {
	{ "listen", 0, "ADDR:PORT", option_address, AT(listen.address), NULL,
	  "serve /metrics and /healthz here" },
	{ "listen-token-file", 0, "FILE", option_string, AT(listen.token_file), NULL,
	  "also serve /debug/pprof/profile, to those with this token" },
	{ 0 },
};

/* Lists the keys of --upload-labels and, since they add no series, those of --label. */
static int list_keys(struct network_settings *settings, const string_list *labels)
{
	struct buffer *keys = &settings->keys;
	const char **list = settings->upload.target.labels;
	size_t count = 0;

	buffer_append(keys, settings->upload_labels, strlen(settings->upload_labels));
	for (size_t i = 0; i < labels->count; i++) {
		buffer_append(keys, ",", 1);
		buffer_append(keys, labels->items[i], strcspn(labels->items[i], "="));
	}
	buffer_append(keys, "", 1);
	if (keys->failed)
		return -ENOMEM;
	for (char *rest = (char *)keys->data, *key; (key = strsep(&rest, ", "));) {
		size_t i = 0;

		while (i < count && !text_equal(list[i], key))
			i++;
		if (!*key || i < count)
			continue;
		if (count == UPLOAD_MAX_LABELS)
			return -E2BIG;
		list[count++] = key;
	}
	return 0;
}

int network_settings_complete(struct network_settings *settings, const struct command *command,
			      const struct config *config, const struct daemon_options *options,
			      const string_list *labels)
{
	struct upload_options *upload = &settings->upload;
	const struct http_route *route = &upload->target.route;
	struct otel_overrides overrides = { config_is_set(config, "upload-timeout"),
					    config_is_set(config, "service-rule"), labels->items,
					    labels->count };
	struct upload_check check;

	if (otel_complete(&upload->target, &overrides, &settings->otel) < 0)
		return EXIT_USAGE;
	if (!route->url)
		return GO_ON;
	if (net_check_target(&upload->target, &check) < 0)
		return EXIT_FAILURE;
	if (*check.fault)
		return usage_error(command, "%s: %s", settings->otel.url_variable ?: "--upload-url",
				   check.fault);
	if (route->user && !route->files[CREDENTIAL_TOKEN])
		return usage_error(command,
				   "--upload-user needs --upload-token-file, with the password");
	if (route->files[CREDENTIAL_KEY] && !route->files[CREDENTIAL_CERTIFICATE])
		return usage_error(command, "--upload-key-file needs --upload-cert-file");
	if (route->timeout > UPLOAD_MAX_TIMEOUT)
		return usage_error(command, "--upload-timeout must be at most 5m");
	if (list_keys(settings, labels) < 0)
		return usage_error(command,
				   "--upload-labels and --label may name at most %d labels",
				   UPLOAD_MAX_LABELS);

	memcpy(upload->host, check.host, sizeof(upload->host));
	upload->max_age = upload->max_age ?: check.max_age;
	/* What retention has deleted need not be queued either. */
	upload->max_age = MIN(upload->max_age, options->retention.time);
	if (MAX(upload->interval, options->interval) >= upload->max_age)
		return usage_error(
			command,
			"every window would be too old to upload: --interval and "
			"--upload-interval must be below --upload-max-age and --retain-time");
	return GO_ON;
}

static int check_token(const char *option, const char *path)
{
	CLEANUP(token_wipe) struct token token;
	const char *fault = path ? token_load(path, &token) : NULL;

	return fault ? log_error(-EINVAL, "--%s: cannot use %s: %s", option, path, fault) : 0;
}

static int check_readable(const char *option, const char *path)
{
	if (path && eaccess(path, R_OK) < 0)
		return log_error(last_error(), "--%s: cannot use %s: %m", option, path);
	return 0;
}

int network_settings_check_files(const struct network_settings *settings)
{
	const struct http_route *route = &settings->upload.target.route;
	int r = 0;

	if (route->url) {
		r = check_token("upload-token-file", route->files[CREDENTIAL_TOKEN]);
		r = r ?: check_readable("upload-ca-file", route->files[CREDENTIAL_AUTHORITIES]);
		r = r ?: check_readable("upload-cert-file", route->files[CREDENTIAL_CERTIFICATE]);
		r = r ?: check_readable("upload-key-file", route->files[CREDENTIAL_KEY]);
	}
	if (settings->listen.address)
		r = r ?: check_token("listen-token-file", settings->listen.token_file);
	return r;
}

void network_settings_release(struct network_settings *settings)
{
	buffer_release(&settings->keys);
	otel_environment_release(&settings->otel);
}
