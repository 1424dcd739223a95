/* Drives a runtime's operations, as a name worker does. */
#pragma once

#include "../binary/symbol/support.h"
#include "runtime/table.h"

struct reading {
	const struct runtime *runtime;
	void *state;
};

static inline void reading_update(struct reading *reading, int fd)
{
	assert_int_equal(reading->runtime->read(&reading->state, &(struct name_input){ fd }), 0);
}

static inline struct reading reading_of(enum runtime_id runtime, int fd)
{
	struct reading reading = { runtime_table[runtime] };

	reading_update(&reading, fd);
	return reading;
}

static inline void reading_release(struct reading *reading)
{
	reading->runtime->free(reading->state);
}

static inline const char *name_in(struct reading reading, uint64_t place)
{
	struct symbol_answer answer;

	reading.runtime->find(reading.state, place, &answer);
	return answer.count ? answer.lines[0].name : "";
}
