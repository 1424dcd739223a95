#include "host/file/proc_status.h"

#include "base/text.h"

int proc_status_read(uint32_t tid, struct proc_status *ret)
{
	struct proc_status status = { (uid_t)-1, (gid_t)-1, tid };
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/status", tid);

	CLEANUP(fclosep) FILE *stream = fopen(path, "re");

	if (!stream)
		return errno == ENOENT ? -ESRCH : last_error();
	/* In each of these lines, the last number is the one. */
	while (getline(&line, &capacity, stream) > 0) {
		const char *last = strrchr(line, '\t');

		if (last && text_after(line, "Uid:"))
			status.user = strtoul(last, NULL, 10);
		else if (last && text_after(line, "Gid:"))
			status.group = strtoul(last, NULL, 10);
		else if (last && text_after(line, "NStgid:"))
			status.inner_pid = strtoul(last, NULL, 10);
		else if (last && text_after(line, "State:"))
			status.is_runnable = last[1] == 'R';
		else if (last && (text_after(line, "voluntary_ctxt") ||
				  text_after(line, "nonvoluntary_ctxt")))
			status.switches += strtoull(last, NULL, 10);
	}
	if (status.user == (uid_t)-1 || status.group == (gid_t)-1)
		return -ESRCH;
	*ret = status;
	return 0;
}
