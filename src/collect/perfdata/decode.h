/* perf's side-band records, as events. They are the same in a live ring and in a file. */
#pragma once

#include "base/reader.h"
#include "collect/event/event.h"

/*
 * `record` is one whole record, from its header on, of an event with sample_id_all and this
 * sample_type. Sets *ret to NULL for a record that means nothing to us. Fails with -EBADMSG.
 */
int perf_decode_sideband(struct reader record, uint64_t sample_type, struct event **ret);
/* The time of any record but a sample, or 0. */
uint64_t perf_decode_time(struct reader record, uint64_t sample_type);
