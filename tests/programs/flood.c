/* Sends datagrams to itself, and reads none, until it is killed. */
#include <netinet/in.h>

#include "spin.h"

#define BURST 32 /* without pauses, the receiving would be handed to ksoftirqd */

int main(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	REQUIRE(bind(fd, (void *)&address, size) == 0);
	REQUIRE(getsockname(fd, (void *)&address, &size) == 0);
	for (unsigned sent = 1;; sent++) {
		REQUIRE(sendto(fd, "", 1, 0, (void *)&address, size) == 1);
		if (sent % BURST == 0)
			usleep(200);
	}
}
