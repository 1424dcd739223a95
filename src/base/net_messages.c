#include "base/net_messages.h"

/* The single texts of a target, in the order in which they cross. */
#define TEXTS_OF(target)                                                      \
	{                                                                     \
		&(target)->protocol, &(target)->tenant, &(target)->route.url, \
			&(target)->route.proxy, &(target)->route.user,        \
	}

void upload_target_append(struct buffer *body, const struct upload_target *target)
{
	const char *const *texts[] = TEXTS_OF(target);

	buffer_append(body, &target->route.timeout, sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		buffer_append_string(body, *texts[i]);
	for (size_t i = 0; i < CREDENTIALS; i++)
		buffer_append_string(body, target->route.files[i]);
	for (size_t i = 0; i < UPLOAD_MAX_LABELS; i++)
		buffer_append_string(body, target->labels[i]);
}

static const char *read_text(struct reader *body)
{
	const char *text = reader_string(body);

	return *text ? text : NULL;
}

struct upload_target upload_target_read(struct reader *body)
{
	struct upload_target target = { .route.timeout = reader_u64(body) };
	const char **texts[] = TEXTS_OF(&target);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = read_text(body);
	for (size_t i = 0; i < CREDENTIALS; i++)
		target.route.files[i] = read_text(body);
	for (size_t i = 0; i < UPLOAD_MAX_LABELS; i++)
		target.labels[i] = read_text(body);
	return target;
}
