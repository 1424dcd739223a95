/* What the interpreters look for in a file, to recognise it. */
#pragma once

#include "runtime/interpreter.h"

/* The addresses of a symbol that the file defines and exports; or a zeroed range. */
struct code_range candidate_export(const struct candidate *candidate, const char *name);
/* The same, from its .symtab. */
struct code_range candidate_symbol(const struct candidate *candidate, const char *name);
/* Copies the first of its constant strings that holds `prefix`, from the end of that on. */
bool candidate_text_after(const struct candidate *candidate, const char *prefix, char *text,
			  size_t size);
bool candidate_uses_glibc(const struct candidate *candidate);
/* The largest function at whose start this one jumps; or a zeroed range. */
struct code_range candidate_tail_callee(const struct candidate *candidate,
					struct code_range function);

/* Sets the version from text that begins "MAJOR.MINOR". */
void facts_read_version(struct interpreter_facts *facts, const char *text);
/* Sets the layout, or refuses the version. Returns NULL then. */
const struct vm_layout *facts_choose_layout(struct interpreter_facts *facts);
void facts_refuse(struct interpreter_facts *facts, enum refusal refusal);
/* Sets the places, from addresses. Either may be zero. */
void facts_place(struct interpreter_facts *facts, const struct candidate *candidate,
		 struct code_range evaluator, uint64_t root);
