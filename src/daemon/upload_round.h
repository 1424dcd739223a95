/* One order to pl-upload, from the daemon's side: it opens the files that the order needs. */
#pragma once

#include "daemon/net_process.h"
#include "store/folder.h"

struct upload_round {
	const char *folder;
	struct message order; /* a NET_UPLOAD */
	stored_files windows; /* of its batch */
	struct upload_report report;
};

/* Fills the report, or returns why there is none. It blocks, on the disk and on the network. */
int upload_round_run(struct upload_round *round, const struct spawned *process);
