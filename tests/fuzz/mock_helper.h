/*
 * Stands in for worker/helper.c in every target, so that no process is started and no file sought.
 * A helper that has a loop answers each request from there, with -ENOENT.
 */
#pragma once

#include "host/helper/helper.h"

/* Gives the reply to the oldest request of any helper, and releases it. False if there is none. */
bool mock_helper_answer(struct message reply);
