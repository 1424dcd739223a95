/*
 * The text of `perf script`. A sample is a head, then its frames from the leaf, one a line:
 *
 *	COMM [PID/]TID [CPU] TIME: PERIOD EVENT:
 *		ADDRESS FUNCTION+0xOFFSET (PATH)
 *
 * Without call chains, the one frame is at the end of the head. The CPU, the period and either the
 * time or the event may be missing, as with older versions of perf, or with `-F`.
 */
#pragma once

#include "format/input.h"

bool perf_script_recognise(const uint8_t *text, size_t size);
/* Gives the samples of input->event, or else of the event that comes first in the text. */
int perf_script_read(struct input *input);
