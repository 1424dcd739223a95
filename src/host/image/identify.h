/*
 * Finds which image a file holds.
 *
 * A build ID can be forged, so the key is a digest of the whole file. Whoever can write the file
 * could still change it between the hashing and the parsing, so the key also says who that is:
 * files share an image only if they have the same writers. A file whose owner is not certain shares
 * none.
 *
 * Hashing is spared where a signature (see identity.h) has been seen before, by this process or in
 * the cache. A file too large to hash is known by its signature alone.
 */
#pragma once

#include "host/image/module.h"

/*
 * Returns false to a caller who should wait in the module's `waiters`, and ask again. Otherwise the
 * module has its image, unless memory has run out. Any other failure gives it one of its own.
 */
bool module_identify(struct module *module);
