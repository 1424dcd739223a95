/* The syntax of a configuration file: INI, however people and their editors save it. */
#pragma once

#include "base/log.h"

/* As log_error, without its limit: a reload that fails must say why, however often it is tried. */
#define config_fault(error, ...) (log_line(LEVEL_ERROR, NULL, error, __VA_ARGS__), error)

/* `value` is NULL for a key that stands alone. It logs its failures. */
typedef int config_sink(void *context, const char *key, const char *value, const char *origin);

/* Gives each line to the sink, with its quotes and comment taken off. Logs why it fails. */
int config_file_read(const char *path, config_sink *sink, void *context);
