#include "base/net_messages.h"

/* The single texts of a target, in the order in which they cross. */
#define TEXTS_OF(target)                                                      \
	{                                                                     \
		&(target)->protocol, &(target)->tenant, &(target)->route.url, \
			&(target)->route.proxy, &(target)->route.user,        \
	}

static void append_texts(struct buffer *body, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_append_string(body, texts[i]);
}

void upload_target_append(struct buffer *body, const struct upload_target *target)
{
	const char *const *texts[] = TEXTS_OF(target);

	buffer_append(body, &target->route.timeout, sizeof(uint64_t));
	buffer_append(body, (uint8_t[]){ target->has_whole_url, target->is_uncompressed }, 2);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		buffer_append_string(body, *texts[i]);
	append_texts(body, target->route.files, CREDENTIALS);
	append_texts(body, target->route.headers, ARRAY_SIZE(target->route.headers) - 1);
	append_texts(body, target->labels, ARRAY_SIZE(target->labels) - 1);
	append_texts(body, target->attributes, ARRAY_SIZE(target->attributes) - 1);
}

static void read_texts(struct reader *body, const char **texts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *text = reader_string(body);

		texts[i] = *text ? text : NULL;
	}
}

struct upload_target upload_target_read(struct reader *body)
{
	struct upload_target target = { .route.timeout = reader_u64(body) };
	const char **texts[] = TEXTS_OF(&target);

	target.has_whole_url = reader_u8(body);
	target.is_uncompressed = reader_u8(body);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		read_texts(body, texts[i], 1);
	read_texts(body, target.route.files, CREDENTIALS);
	read_texts(body, target.route.headers, ARRAY_SIZE(target.route.headers) - 1);
	read_texts(body, target.labels, ARRAY_SIZE(target.labels) - 1);
	read_texts(body, target.attributes, ARRAY_SIZE(target.attributes) - 1);
	return target;
}
