#include "host/cache/cache.h"

#include "base/clock.h"
#include "base/log.h"

#define WRITE_PATIENCE SECOND
#define REST MINUTE

static struct buffer request_for(const struct cache *cache, const struct digest *key)
{
	struct buffer body = { 0 };

	buffer_append(&body, &(struct cache_request){ *key, cache->limit },
		      sizeof(struct cache_request));
	buffer_append_string(&body, cache->folder);
	return body;
}

int cache_get(struct cache *cache, const struct digest *key, reply_handler *handler, void *context)
{
	if (!cache->limit)
		return -ENOENT;

	struct buffer body = request_for(cache, key);

	return helper_ask_on(cache->keeper, CACHE_DEVICE, REQUEST_CACHE_GET, &body, -1, handler,
			     context);
}

int cache_get_parts(struct cache *cache, const struct digest *names, uint32_t part_size,
		    const struct buffer *places, reply_handler *handler, void *context)
{
	if (!cache->limit || places->failed)
		return -ENOENT;

	struct buffer body = request_for(cache, names);

	buffer_append(&body, &part_size, sizeof(part_size));
	buffer_append(&body, places->data, places->size);
	return helper_ask_on(cache->keeper, CACHE_DEVICE, REQUEST_CACHE_PARTS, &body, -1, handler,
			     context);
}

static void on_put(void *context, struct message *reply)
{
	struct cache *cache = context;

	cache->writes--;
	if (reply->code == 0 || reply->code == -EFBIG || reply->code == -ECANCELED)
		return;
	cache->resting_until = clock_now() + REST;
	if (cache->has_warned)
		return;
	cache->has_warned = true;
	log_warning(reply->code,
		    "cannot write to the cache in %s, so files will be parsed again: %m; "
		    "--cache-dir can name a folder of this user's own",
		    cache->folder);
}

void cache_put(struct cache *cache, const struct digest *key, const void *value, size_t size)
{
	if (!cache_takes_values(cache) || size > cache->limit)
		return;

	struct buffer body = request_for(cache, key);

	buffer_append(&body, value, size);
	if (helper_ask_on(cache->keeper, CACHE_DEVICE, REQUEST_CACHE_PUT, &body, -1, on_put,
			  cache) == 0 &&
	    cache->writes++ == 0)
		cache->writing_since = clock_now();
}

bool cache_takes_values(const struct cache *cache)
{
	return cache->limit && !cache->resting_until;
}

bool cache_is_writing(const struct cache *cache, uint64_t now)
{
	return cache->writes && now < cache->writing_since + WRITE_PATIENCE;
}

void cache_tick(struct cache *cache, uint64_t now)
{
	if (cache->resting_until <= now)
		cache->resting_until = 0;
}
