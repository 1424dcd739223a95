/*
 * An image is what a file holds, however many files hold it: its layout and its unwind table. Its
 * key also leads to its names (answers.h) and to its entries in the cache. identify.h finds the
 * key.
 */
#pragma once

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/list.h"
#include "binary/elf/layout.h"
#include "binary/unwind/table.h"
#include "host/cache/digest.h"

struct image;

struct images {
	struct hashmap by_key;
	struct list
		user_tables; /* those that are not in the kernel, least recently sampled first */
	size_t user_table_budget;
	size_t user_table_bytes;
	size_t user_table_bytes_peak;

	/* Called, if set, before an image is freed. */
	void (*released)(void *context, struct image *image);
	/* Called before a table that is in the kernel is replaced. */
	void (*withdrawn)(void *context, struct image *image);
	void *context;
};

struct image {
	struct images *images;
	struct digest key;
	bool is_cached; /* if not, the key means nothing outside this process */
	unsigned references;
	struct layout layout; /* empty until it has been read */

	struct table table;	  /* no words, if it is absent */
	bool is_resident;	  /* the words are in the kernel's memory, which the sampler owns */
	struct list link;	  /* if not, they are ours, and this is in `user_tables` */
	bool is_condemned;	  /* it can have no table */
	struct buffer debug_link; /* to a file that might give a better one; or empty */
	unsigned builders;
	struct list waiters; /* for those */

	uint64_t replaced_at; /* the table, last */
	uint64_t sampled_at;
	uint64_t hits;	 /* samples, halved every second */
	void *residence; /* the sampler's */
	char path[];	 /* of the first file that held it, for people */
};

void images_init(struct images *images, size_t user_table_budget);
/* A reference to the image with this key, which is made if need be; or NULL. */
struct image *images_get(struct images *images, const struct digest *key, bool is_cached,
			 const char *path);
void image_unref(struct image *image);

/* Notes that a sample passed through the image. */
void image_touch(struct image *image, uint64_t time);
/* Takes an untrusted layout. Returns false if it is not a valid one. */
bool image_set_layout(struct image *image, const struct layout *layout);

/* Takes over the words of a valid table, and drops other tables if there is no room for it. */
void image_set_table(struct image *image, struct table table);
/* The same, in place of the table that it has. */
void image_replace_table(struct image *image, struct table table, uint64_t now);
void image_drop_table(struct image *image);
/* A table is stored once. The sampler moves it into the kernel's memory, and out again. */
void image_move_table_in(struct image *image, void *kernel_memory);
void image_move_table_out(struct image *image);
