/* The sandbox in which untrusted files are parsed. */
#pragma once

/*
 * Gives up, for good, all privileges and all but a bounded amount of memory. Afterwards the process
 * can use the descriptors that it has or is sent, and can open, run, signal and connect to nothing.
 */
int confine(void);
/* The same, but files and the network stay within reach, as they are for the user nobody. */
int confine_privileges(void);
