/*
 * Whoever can change the configuration decides where a privileged daemon writes and what it sends.
 * So only root, this user, and the user who ran sudo may own any part of the way to it, and no part
 * may be open to everyone. A folder such as /tmp, where only an entry's owner can replace it, is
 * not.
 */
#pragma once

/*
 * Opens a file or a folder for reading, if it and every folder and link on the way are trusted.
 * Logs its failures, but for -ENOENT.
 */
int trust_open(const char *path);
