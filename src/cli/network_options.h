/* The daemon's options for uploading and for serving HTTP. */
#pragma once

#include "daemon/daemon.h"
#include "options/config.h"
#include "options/otel.h"

/* The tables fill this. A zeroed one is empty. */
struct network_settings {
	struct upload_options upload;
	const char *upload_labels;
	struct listen_options listen;

	struct buffer keys; /* what upload.target.labels points into */
	struct otel_environment otel;
};

extern const struct cli_option upload_option_table[];
extern const struct cli_option listen_option_table[];

/*
 * Checks the settings, and fills in what follows from the daemon's other options, from `labels`,
 * those of --label, and from OTEL_*. Reads no file, but has the net program read the URL. Returns
 * -1, or an exit status after a message.
 */
int network_settings_complete(struct network_settings *settings, const struct command *command,
			      const struct config *config, const struct daemon_options *options,
			      const string_list *labels);
/* Tests that the tokens and certificates can be read. Logs why not. */
int network_settings_check_files(const struct network_settings *settings);
void network_settings_release(struct network_settings *settings);
