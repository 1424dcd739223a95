/* The program and the shared library each have their own definition of this. */
#pragma once

/* The file to start a session's helpers from, for as long as we run. Logs why there is none. */
int session_executable(const char **ret);
