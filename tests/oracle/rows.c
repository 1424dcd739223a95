/*
 * Usage: rows ORIGINAL STRIPPED [STRIDE]
 *
 * Derives the rows of a file that has lost its CFI, for every STRIDEth window of its code, and
 * compares them with the original's, byte by byte. Prints its counts as JSON, and each run of bytes
 * that does not agree to standard error.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>

#include "binary/unwind/compile.h"
#include "binary/unwind/derive/derive.h"
#include "patched.h"

enum verdict {
	UNJUDGED,
	AGREES,
	DIFFERS,
	OTHER_BASE,
	DECLINED,
	VERDICTS
};

static struct binary *compile(const char *path, struct buffer *table)
{
	struct binary *binary;

	if (binary_open(open(path, O_RDONLY), &binary) < 0 ||
	    unwind_compile(binary, table, NULL) < 0)
		errx(1, "cannot compile a table for %s", path);
	return binary;
}

/* Just after its saving or its restoring, a register is both in its slot and unchanged. */
static bool places_differ(uint8_t from, int32_t offset, uint8_t true_from, int32_t true_offset)
{
	return from == true_from && offset != true_offset;
}

/* Some of OpenSSL's CFI says "rbx" where it means rbp, and so has rbx saved in two slots. */
static bool moves_rbx(const struct rule *before, const struct rule *after, bool has_moved)
{
	return (before->bx_from & after->bx_from & FROM_MEMORY) &&
	       (has_moved || before->bx_offset != after->bx_offset);
}

static enum verdict judge(const struct rule *ours, const struct rule *truth, bool judges_rbx)
{
	if (truth->kind != RULE_STEP && truth->kind != RULE_DEREF)
		return UNJUDGED;
	if (ours->kind == RULE_NONE || ours->ra_from == FROM_NOWHERE)
		return DECLINED;
	if (!rule_is_derived(ours))
		return UNJUDGED; /* a stub, which is known without CFI */
	if ((ours->kind == RULE_DERIVED) != (truth->kind == RULE_STEP) ||
	    ours->cfa_reg != truth->cfa_reg)
		return OTHER_BASE;
	if (ours->cfa_offset != truth->cfa_offset || ours->cfa_addend != truth->cfa_addend ||
	    places_differ(ours->ra_from, ours->ra_offset, truth->ra_from, truth->ra_offset) ||
	    places_differ(ours->fp_from, ours->fp_offset, truth->fp_from, truth->fp_offset) ||
	    (judges_rbx &&
	     places_differ(ours->bx_from, ours->bx_offset, truth->bx_from, truth->bx_offset)))
		return DIFFERS;
	return AGREES;
}

int main(int argc, char **argv)
{
	static const char *const names[VERDICTS] = { "unjudged", "agree", "differ", "other_base",
						     "declined" };
	struct buffer real = { 0 }, derived = { 0 };
	uint64_t bytes[VERDICTS] = { 0 }, run_start = 0, run_end = 0;
	enum verdict run = UNJUDGED;
	struct rule previous = { 0 };
	bool rbx_has_moved = false;

	if (argc < 3)
		errx(2, "usage: rows ORIGINAL STRIPPED [STRIDE]");

	CLEANUP(binary_freep) struct binary *original = compile(argv[1], &real);
	CLEANUP(binary_freep) struct binary *stripped = compile(argv[2], &derived);
	uint64_t stride = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;

	for (struct table_span span = { 0 }; table_next_span(table_in(&real), &span);) {
		rbx_has_moved = moves_rbx(&previous, &span.rule, rbx_has_moved);
		previous = span.rule;
		for (uint64_t at = span.start; at < span.end && span.rule.kind != RULE_UNREAD;
		     at++) {
			if (at / DERIVE_WINDOW % stride)
				continue;

			struct rule ours = patched_rule(stripped, &derived, at);
			enum verdict verdict = judge(&ours, &span.rule, !rbx_has_moved);

			bytes[verdict]++;
			if (verdict != run || at != run_end) {
				if (run > AGREES)
					fprintf(stderr, "%s %" PRIu64 " at %#" PRIx64 "\n",
						names[run], run_end - run_start, run_start);
				run = verdict;
				run_start = at;
			}
			run_end = at + 1;
		}
	}
	for (int i = 0; i < VERDICTS; i++)
		printf("%s\"%s\": %" PRIu64, i ? ", " : "{", names[i], bytes[i]);
	puts("}");
	buffer_release(&real);
	buffer_release(&derived);
	return 0;
}
