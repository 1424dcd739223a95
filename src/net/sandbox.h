/* What a net process gives up, for good, before it reads a byte from the network. */
#pragma once

enum sandbox {
	/* It can accept connections, and use the descriptors that it is sent. It can open nothing.
	 */
	SANDBOX_SERVER,
	/* It can connect, and read what the system has for all to find names and trust servers. */
	SANDBOX_CLIENT,
};

/*
 * In either it is the user nobody, can write no file, start no program and signal no one, and dies
 * with its parent.
 */
int sandbox_enter(enum sandbox sandbox);
