/*
 * What the fuzz targets share. A target reads nothing but its input and our own seeds: whatever
 * path or address an input names is never followed.
 */
#pragma once

#include "base/reader.h"
#include "format/input.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A promise of the code under test. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* A new file in memory, positioned at its start. The caller closes it. */
int fuzz_file(const void *data, size_t size);
/* Reads every byte of a string, or of none for NULL, so that ASan judges it. */
void fuzz_touch(const char *text);
/* Reads a file with one of report's readers, and shows what comes of it in every format. */
void fuzz_input(const struct input_reader *reader, int fd);
