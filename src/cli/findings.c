#include "cli/findings.h"

#include <limits.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "base/text.h"

#define TEXT_SIZE (PATH_MAX + 512)

static char *cleaned(const char *text, char copy[static TEXT_SIZE])
{
	snprintf(copy, TEXT_SIZE, "%s", text);
	text_clean(copy, strlen(copy));
	return copy;
}

void findings_begin(struct findings *findings)
{
	char name[TEXT_SIZE], release[TEXT_SIZE];
	struct utsname host = { 0 };

	if (!findings->is_json)
		return;
	uname(&host);
	findings->root = json_pack("{ss ss ss s[] s[]}", "host", cleaned(host.nodename, name),
				   "kernel", cleaned(host.release, release), "version", VERSION,
				   "checks", "processes");
	findings->checks = json_object_get(findings->root, "checks");
}

void findings_turn_to(struct findings *findings, pid_t pid)
{
	if (!findings->is_json) {
		printf("\nProcess %d\n", pid);
		return;
	}

	json_t *process = json_pack("{si s[]}", "pid", pid, "checks");
	int r = json_array_append_new(json_object_get(findings->root, "processes"), process);

	findings->checks = r < 0 ? NULL : json_object_get(process, "checks");
}

void findings_add(struct findings *findings, enum verdict verdict, const char *subject,
		  const char *detail)
{
	static const char *const words[] = { "ok", "warning", "FAILED" };
	static const char *const statuses[] = { "ok", "warning", "failed" };
	char clean_subject[TEXT_SIZE], clean_detail[TEXT_SIZE];

	subject = cleaned(subject, clean_subject);
	detail = detail ? cleaned(detail, clean_detail) : NULL;
	findings->has_bad |= verdict == BAD;
	if (findings->is_json) {
		json_t *check = json_pack("{ss ss ss?}", "subject", subject, "status",
					  statuses[verdict], "detail", detail);

		findings->is_short |= json_array_append_new(findings->checks, check) < 0;
	} else {
		printf("%-8s%s%s%s\n", words[verdict], subject, detail ? ": " : "", detail ?: "");
		fflush(stdout);
	}
}

int findings_end(struct findings *findings)
{
	bool good = !findings->has_bad;

	if (findings->is_json &&
	    (findings->is_short ||
	     json_object_set_new(findings->root, "ok", json_boolean(good)) < 0 ||
	     json_dumpf(findings->root, stdout, 0) < 0 || putchar('\n') == EOF))
		good = log_error(last_error(), "cannot write the findings: %m") == 0;
	json_decref(findings->root);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
