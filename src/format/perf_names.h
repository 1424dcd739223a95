/* What perf's names for mappings and events say. Other tools have taken them over. */
#pragma once

#include "base/frame.h"
#include "base/macros.h"

#define PERF_NAME_SIZE 128

enum frame_kind perf_mapping_kind(const char *path);

struct event_name {
	char text[PERF_NAME_SIZE];
};

/*
 * A hybrid CPU has a PMU for each kind of core, and perf opens an event on each of them. This gives
 * the name that they share: "cycles:P" for "cpu_core/cycles/P". Any other name stays as it is.
 */
struct event_name perf_event_without_pmu(const char *name);
/* Whether `wanted` chooses this event. "cycles" will do for "cycles:P" and "cpu_core/cycles/P". */
bool perf_event_answers_to(const char *name, const char *wanted);
