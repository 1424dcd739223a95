/* The URL that uploads go to, as libcurl reads it. */
#pragma once

#include "base/net_messages.h"

/* Gives its host and port, and returns NULL; or what is wrong with it, without repeating it. */
const char *url_check(const char *text, char host[static UPLOAD_HOST_SIZE]);
/* The URL with `path` at the end of its own, unless it is there already. The caller frees it. */
char *url_with_path(const char *text, const char *path);
