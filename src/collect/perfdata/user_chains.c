#include "collect/perfdata/user_chains.h"

#include "collect/perfdata/format.h"

struct user_chain {
	struct list link;
	uint64_t cookie;
	uint64_t time;
	size_t size;
	uint8_t addresses[];
};

void user_chains_init(struct user_chains *chains)
{
	*chains = (struct user_chains){ HASHMAP_OF(struct user_chain, cookie) };
	list_init(&chains->by_arrival);
}

void user_chains_release(struct user_chains *chains)
{
	user_chains_forget(chains, 0, 0);
	hashmap_clear(&chains->by_cookie);
}

int user_chains_add(struct user_chains *chains, struct reader record, uint64_t time)
{
	reader_seek(&record, sizeof(struct perf_event_header));

	uint64_t cookie = reader_u64(&record), count = reader_u64(&record);

	if (record.failed || count > reader_left(&record) / sizeof(uint64_t))
		return -EBADMSG;

	size_t size = count * sizeof(uint64_t);
	struct user_chain *chain = malloc(sizeof(*chain) + size);

	if (!chain)
		return -ENOMEM;
	*chain = (struct user_chain){ .cookie = cookie, .time = time, .size = size };
	reader_copy(&record, chain->addresses, size);
	if (hashmap_put(&chains->by_cookie, chain) < 0) {
		free(chain);
		return -ENOMEM;
	}
	list_append(&chains->by_arrival, &chain->link);
	chains->bytes += sizeof(*chain) + size;
	return 0;
}

struct reader user_chains_find(const struct user_chains *chains, uint64_t cookie)
{
	const struct user_chain *chain = hashmap_get(&chains->by_cookie, &cookie);

	return chain ? reader_of(chain->addresses, chain->size) : (struct reader){ .failed = true };
}

void user_chains_forget(struct user_chains *chains, uint64_t time, size_t bytes)
{
	list_for_each(struct user_chain, chain, &chains->by_arrival, link) {
		if (chain->time >= time && chains->bytes <= bytes)
			break;
		hashmap_remove(&chains->by_cookie, chain);
		list_remove(&chain->link);
		chains->bytes -= sizeof(*chain) + chain->size;
		free(chain);
	}
}
