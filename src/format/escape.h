/* Writes text so that it stays text. It must be clean already, as a profile's strings are. */
#pragma once

#include "base/macros.h"

/* With its quotes. It is also safe inside an HTML <script>. */
void escape_json(const char *text, FILE *out);
/* At most `size` bytes, for an element's content or a quoted attribute. */
void escape_xml(const char *text, size_t size, FILE *out);
/* One field. What a spreadsheet would take for a formula gets an apostrophe in front. */
void escape_csv(const char *text, FILE *out);
