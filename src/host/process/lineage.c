#include "host/process/lineage.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/waiter.h"
#include "host/file/script.h"

#define MAX_KEPT 1024 /* beyond that, those that nothing refers to make way */
#define SEPARATOR " > "

struct lineage {
	struct process_key key;
	unsigned references; /* one is the table's */
	struct list link;
	bool is_needed; /* since the table last aged */
	char name[COMM_SIZE];
	char started[24]; /* Unix time, in seconds */

	char *script; /* or NULL */
	bool was_asked;
	bool is_asking;
	struct list waiters;

	/* The rest is for one that was sampled itself. */
	bool has_ancestors;
	bool is_fork; /* of its parent's program */
	char parent[COMM_SIZE];
	/* Oldest first. They give way to their texts, or the dead would form endless chains. */
	struct lineage *ancestors[MAX_LINEAGE];
	size_t ancestor_count;
	char *text_above;
	char *times_above;
};

void lineages_init(struct lineages *table)
{
	table->by_key = HASHMAP_OF(struct lineage, key);
	list_init(&table->all);
}

struct lineage *lineage_ref(struct lineage *lineage)
{
	if (lineage)
		lineage->references++;
	return lineage;
}

static void drop_ancestors(struct lineage *lineage) /* NOLINT(misc-no-recursion) */
{
	while (lineage->ancestor_count)
		lineage_unref(lineage->ancestors[--lineage->ancestor_count]);
}

void lineage_unref(struct lineage *lineage) /* NOLINT(misc-no-recursion) */
{
	if (!lineage || --lineage->references)
		return;
	drop_ancestors(lineage);
	free(lineage->script);
	free(lineage->text_above);
	free(lineage->times_above);
	free(lineage);
}

static void forget(struct lineages *table, struct lineage *lineage)
{
	hashmap_remove(&table->by_key, lineage);
	list_remove(&lineage->link);
	lineage_unref(lineage);
}

void lineages_release(struct lineages *table)
{
	list_for_each(struct lineage, lineage, &table->all, link)
		forget(table, lineage);
	hashmap_clear(&table->by_key);
}

void lineages_expire(struct lineages *table, uint64_t now)
{
	if (now < table->aged_at + MINUTE)
		return;
	table->aged_at = now;
	list_for_each(struct lineage, lineage, &table->all, link) {
		if (lineage->references == 1 && !lineage->is_needed)
			forget(table, lineage);
		else
			lineage->is_needed = false;
	}
}

/* Looks at two for each that is added, so the table shrinks once its processes have gone. */
static void make_room(struct lineages *table)
{
	for (int i = 0; i < 2 && table->by_key.count > MAX_KEPT; i++) {
		struct lineage *oldest = list_first(&table->all, struct lineage, link);

		if (oldest->references == 1)
			forget(table, oldest);
		else
			list_append(&table->all, &oldest->link);
	}
}

static struct lineage *add(struct lineages *table, const struct process_key *key, const char *name)
{
	make_room(table);

	CLEANUP(freep) struct lineage *lineage = malloc(sizeof(*lineage));

	if (!lineage)
		return NULL;
	*lineage = (struct lineage){ *key, 1 };
	sprintf(lineage->started, "%" PRIu64, clock_to_wall(key->start_time) / SECOND);
	memcpy(lineage->name, name, strnlen(name, COMM_SIZE - 1));
	list_init(&lineage->waiters);
	return hashmap_put(&table->by_key, lineage) < 0 ? NULL : TAKE(lineage);
}

/* Gives a reference, or NULL. */
static struct lineage *get(struct lineages *table, const struct process_key *key, const char *name)
{
	struct lineage *lineage = hashmap_get(&table->by_key, key) ?: add(table, key, name);

	if (!lineage)
		return NULL;
	list_append(&table->all, &lineage->link);
	lineage->is_needed = true;
	return lineage_ref(lineage);
}

static void on_script(void *context, struct message *reply)
{
	struct lineage *lineage = context;

	if (reply->code == 0 && reply->body.size && !lineage->script)
		lineage->script = strndup((const char *)reply->body.data, reply->body.size);
	lineage->is_asking = false;
	waiters_wake(&lineage->waiters);
	lineage_unref(lineage);
}

/* For the member of the record at `index`. Only the first has its arguments there. */
static void ask(struct lineage *lineage, struct helper *opener, const struct lineage_record *record,
		size_t index)
{
	const struct script_clues *clues = index == 0 ? &record->clues : NULL;
	struct script_request request = { 0 };
	struct buffer body = { 0 };

	if (lineage->was_asked || (clues && !clues->size) || !record->members[index].in_scope)
		return;
	lineage->was_asked = true;
	if (clues && !script_in(clues->arguments, clues->size))
		return;
	if (clues)
		request.clues = *clues;
	memcpy(request.name, record->members[index].name, COMM_SIZE);
	for (size_t i = index; i < record->count; i++)
		request.pids[i - index] = record->members[i].pid;
	buffer_append(&body, &request, sizeof(request));
	if (helper_ask_on(opener, ANY_DEVICE, REQUEST_SCRIPT, &body, -1, on_script, lineage) == 0)
		lineage_ref(lineage)->is_asking = true;
}

/* Whether it has forked and run no other program, as a subshell or a server's worker has. */
static bool is_fork(const struct lineage_record *record, size_t index)
{
	const struct lineage_member *member = &record->members[index];

	return index + 1 < record->count && member[0].key.exec_id == member[1].key.exec_id &&
	       strncmp(member[0].name, member[1].name, COMM_SIZE) == 0;
}

static void adopt(struct lineages *table, struct lineage *lineage, struct helper *opener,
		  const struct lineage_record *record)
{
	lineage->has_ancestors = true;
	lineage->is_fork = is_fork(record, 0);
	if (record->count > 1)
		memcpy(lineage->parent, record->members[1].name, COMM_SIZE - 1);
	for (size_t i = record->count - 1; i > 0; i--) {
		const struct lineage_member *member = &record->members[i];
		struct lineage *ancestor =
			is_fork(record, i) ? NULL : get(table, &member->key, member->name);

		if (ancestor) {
			lineage->ancestors[lineage->ancestor_count++] = ancestor;
			ask(ancestor, opener, record, i);
		}
	}
}

struct lineage *lineages_sampled(struct lineages *table, struct helper *opener,
				 const struct process_key *key, const struct lineage_record *record)
{
	if (!record || !record->count)
		return lineage_ref(hashmap_get(&table->by_key, key));

	struct lineage *lineage = get(table, key, record->members[0].name);

	if (lineage && !lineage->has_ancestors)
		adopt(table, lineage, opener, record);
	if (lineage && !(lineage->is_fork && record->members[1].in_scope))
		ask(lineage, opener, record, 0);
	return lineage;
}

struct list *lineage_awaited(struct lineage *lineage)
{
	for (size_t i = 0; lineage && i < lineage->ancestor_count; i++)
		if (lineage->ancestors[i]->is_asking)
			return &lineage->ancestors[i]->waiters;
	return lineage && lineage->is_asking ? &lineage->waiters : NULL;
}

/* Appends to the table's two texts. No name may pass for a separator. */
static void describe(struct lineages *table, const char *own, const char *started)
{
	char *text = strchr(table->text, '\0'), *times = strchr(table->times, '\0');

	if (*table->times) {
		text = stpcpy(text, SEPARATOR);
		*times++ = ' ';
	}
	*(char *)mempcpy(text, own, strnlen(own, MAX_LINEAGE_PATH)) = '\0';
	while ((text = strchr(text, '>')))
		*text = '?';
	stpcpy(times, started);
}

static void describe_ancestors(struct lineages *table, struct lineage *lineage)
{
	size_t count = lineage->ancestor_count;

	stpcpy(table->text, lineage->text_above ?: "");
	stpcpy(table->times, lineage->times_above ?: "");
	for (size_t i = 0; i < count; i++) {
		const struct lineage *ancestor = lineage->ancestors[i];

		describe(table, ancestor->script ?: ancestor->name, ancestor->started);
	}
	if (!count || lineage_awaited(lineage))
		return;
	if (lineage->is_fork && !lineage->script && lineage->ancestors[count - 1]->script)
		lineage->script = strdup(lineage->ancestors[count - 1]->script);
	lineage->text_above = strdup(table->text);
	lineage->times_above = strdup(table->times);
	drop_ancestors(lineage);
}

void lineage_label(struct lineages *table, struct lineage *lineage, const char *name,
		   bool has_user_stack, struct labels *labels)
{
	if (!lineage || !lineage->has_ancestors)
		return;
	describe_ancestors(table, lineage);
	/* Exec gives a process its new name a moment before its new key. */
	labels->script = has_user_stack || text_equal(name, lineage->name) ? lineage->script : NULL;
	describe(table, labels->script ?: name, lineage->started);
	labels->parent = lineage->parent;
	labels->lineage = table->text;
	labels->start_times = table->times;
}
