/*
 * pilotlight-net, the only part of the daemon that speaks to the network. The daemon runs it once
 * for uploads and once for --listen, so neither can hold up the other, or see its secrets.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/text.h"
#include "net/link.h"
#include "net/listen.h"
#include "net/sandbox.h"
#include "net/upload.h"

#define NICENESS 10

/* Of the pilotlight program that was built with this one. */
extern const uint8_t program_build_id[NET_BUILD_ID_SIZE];

static int start(bool listens, const struct message *hello)
{
	if (hello->code != NET_HELLO || hello->body.size != NET_BUILD_ID_SIZE ||
	    memcmp(hello->body.data, program_build_id, NET_BUILD_ID_SIZE) != 0)
		return -ENOEXEC;
	prctl(PR_SET_NAME, listens ? "pl-listen" : "pl-upload");
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
	return sandbox_enter(listens ? SANDBOX_SERVER : SANDBOX_CLIENT);
}

int main(int argc, char **argv)
{
	/* A service manager signals every process, but the last window still needs us. */
	static const int ignored[] = { SIGTERM, SIGHUP, SIGUSR1, SIGPIPE };
	struct message hello = EMPTY_MESSAGE;

	if (argc != 3) {
		fputs(NET_PROGRAM " is started by 'pilotlight daemon'\n", stderr);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	closefrom(STDERR_FILENO + 1);

	bool listens = text_equal(argv[2], "listen");
	int r = link_receive(&hello) ?: start(listens, &hello);

	r = link_send(r, NULL, 0) ?: r;
	if (r == 0)
		r = listens ? listen_serve(hello.fd) : upload_serve();
	/* Exit handlers, such as a sanitizer's, would need calls that are now forbidden. */
	_exit(r == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}
