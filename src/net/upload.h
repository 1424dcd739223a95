/*
 * pl-upload: reads windows, cuts them into requests and talks to the back end. It decides nothing
 * and keeps nothing, so it can be replaced at any time.
 */
#pragma once

/* Carries out the daemon's orders, until it has gone. */
int upload_serve(void);
