#include "host/image/image.h"

void images_init(struct images *images, size_t user_table_budget)
{
	*images = (struct images){ HASHMAP_OF(struct image, key),
				   .user_table_budget = user_table_budget };
	list_init(&images->user_tables);
}

struct image *images_get(struct images *images, const struct digest *key, bool is_cached,
			 const char *path)
{
	struct image *known = hashmap_get(&images->by_key, key);

	if (known) {
		known->references++;
		return known;
	}

	CLEANUP(freep) struct image *image = malloc(sizeof(*image) + strlen(path) + 1);

	if (!image)
		return NULL;
	*image = (struct image){ images, *key, is_cached, .references = 1 };
	memcpy(image->path, path, strlen(path) + 1);
	list_init(&image->waiters);
	return hashmap_put(&images->by_key, image) < 0 ? NULL : TAKE(image);
}

void image_unref(struct image *image)
{
	if (!image || --image->references)
		return;
	if (image->images->released)
		image->images->released(image->images->context, image);
	hashmap_remove(&image->images->by_key, image);
	image_drop_table(image);
	buffer_release(&image->debug_link);
	free(image);
}

void image_touch(struct image *image, uint64_t time)
{
	if (time <= image->sampled_at)
		return;
	image->sampled_at = time;
	image->hits++;
	if (list_linked(&image->link))
		list_append(&image->images->user_tables, &image->link);
}

bool image_set_layout(struct image *image, const struct layout *layout)
{
	if (layout->build_id_size > LAYOUT_MAX_BUILD_ID ||
	    layout->segment_count > LAYOUT_MAX_SEGMENTS)
		return false;
	image->layout = *layout;
	return true;
}

void image_drop_table(struct image *image)
{
	if (list_linked(&image->link)) {
		list_remove(&image->link);
		image->images->user_table_bytes -= image->table.size;
		free((void *)image->table.words);
	}
	image->table = (struct table){ 0 };
	image->is_resident = false;
}

static bool has_room(const struct images *images, size_t size)
{
	return images->user_table_bytes + size <= images->user_table_budget;
}

/* A table larger than the whole budget is kept all the same, but alone. */
void image_set_table(struct image *image, struct table table)
{
	struct images *images = image->images;

	list_for_each(struct image, oldest, &images->user_tables, link) {
		if (has_room(images, table.size))
			break;
		image_drop_table(oldest);
	}
	image->table = table;
	list_append(&images->user_tables, &image->link);
	images->user_table_bytes += table.size;
	images->user_table_bytes_peak =
		MAX(images->user_table_bytes_peak, images->user_table_bytes);
}

void image_replace_table(struct image *image, struct table table, uint64_t now)
{
	if (image->is_resident)
		image->images->withdrawn(image->images->context, image);
	image_drop_table(image);
	image_set_table(image, table);
	image->replaced_at = now;
}

void image_move_table_in(struct image *image, void *kernel_memory)
{
	struct table moved = { memcpy(kernel_memory, image->table.words, image->table.size),
			       image->table.size };

	image_drop_table(image);
	image->table = moved;
	image->is_resident = true;
}

void image_move_table_out(struct image *image)
{
	struct table table = image->table;
	void *copy = has_room(image->images, table.size) ? malloc(table.size) : NULL;

	image_drop_table(image);
	if (copy)
		image_set_table(
			image, (struct table){ memcpy(copy, table.words, table.size), table.size });
}
