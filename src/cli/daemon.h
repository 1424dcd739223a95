/* What other commands need to know of the daemon's settings. */
#pragma once

/* Its output-dir or, after a warning, the default one. The caller frees it. NULL without memory. */
char *daemon_configured_folder(void);
