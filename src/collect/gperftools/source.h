/* A profile of gperftools as an input: the codec, and the build IDs of this host's files. */
#pragma once

#include "format/gperftools.h"

/* An input_reader's `read`. */
int gperftools_source_read(struct input *input);
