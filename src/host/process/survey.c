#include "host/process/survey.h"

#include "base/clock.h"
#include "base/log.h"

#define FIRST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

struct survey {
	struct list link;
	struct process *process;
	struct maps_request request;
	uint64_t asked_at;
	uint64_t ended_at;
	struct buffer entries; /* empty if it failed */
};

/* Records since the survey began are at least as new as it is. */
static void merge_entry(const struct survey *survey, const struct mmap_event *entry)
{
	struct process *process = survey->process;
	const struct mapping *known = space_overlap(process->space, entry->start, entry->end);
	struct mapping mapping;

	if (known && known->file && MAX(known->since, known->covered_at) >= survey->asked_at)
		return;
	/* After a loss, the same inode may be another file. */
	if (known && !known->covered_at && known->since >= process_trusted_since(process) &&
	    known->start <= entry->start && known->end >= entry->end &&
	    (known->file ? known->file->id.inode == entry->file.inode &&
				   known->start - known->offset == entry->start - entry->offset
			 : !known->covers_file && mmap_is_anonymous(entry)))
		return;
	if (process_describe(process, entry, survey->request.tid, survey->asked_at, false,
			     &mapping) < 0)
		return;
	/* If other code was here, only a record says when it gave way. */
	if (known && !known->covers_file && !mappings_agree(known, &mapping))
		mapping.since = known->covered_at ?: survey->asked_at;
	mapping.covers_file = known && known->file && !mapping.file;
	process_map(process, mapping);
	mapped_file_unref(mapping.file);
}

static bool next_entry(struct reader *entries, struct mmap_event *ret)
{
	struct maps_entry entry;

	if (!reader_left(entries))
		return false;
	reader_copy(entries, &entry, sizeof(entry));
	*ret = (struct mmap_event){ entry.start, entry.end, entry.offset, entry.file,
				    reader_string(entries) };
	return true;
}

static void merge(const struct survey *survey)
{
	struct process *process = survey->process;
	struct reader entries = reader_of(survey->entries.data, survey->entries.size);
	uint64_t trusted_since = MIN(process_trusted_since(process), survey->asked_at);
	uint64_t seen_to = 0;
	int r = 0;

	/* What the survey did not see has gone, and other code may have come and gone after it. */
	for (struct mmap_event entry; next_entry(&entries, &entry); seen_to = entry.end) {
		r |= space_forget(&process->space, seen_to, entry.start, trusted_since);
		merge_entry(survey, &entry);
	}
	if (r < 0 || space_forget(&process->space, seen_to, UINT64_MAX, trusted_since) < 0)
		return;
	process->surveyed_at = survey->asked_at;
	process->certain = process->doubted_at < survey->asked_at;
}

static void end(struct process *process)
{
	process->surveying = false;
	waiters_wake(&process->waiters);
	process_unref(process);
}

void surveys_apply(struct processes *table, uint64_t time)
{
	struct survey *survey;

	while ((survey = list_first(&table->surveys, struct survey, link)) &&
	       survey->ended_at <= time) {
		list_remove(&survey->link);
		if (survey->entries.size && !survey->process->retired)
			merge(survey);
		end(survey->process);
		buffer_release(&survey->entries);
		free(survey);
	}
}

static void on_maps(void *context, struct message *reply)
{
	struct survey *survey = context;

	if (reply->code < 0)
		log_debug(reply->code, "cannot read the mappings of process %u: %m",
			  survey->request.pid);
	survey->entries = buffer_take(&reply->body);
	survey->ended_at = survey->process->table->clock();
	list_append(&survey->process->table->surveys, &survey->link);
}

bool survey_start(struct process *process, uint32_t tid)
{
	uint64_t now = process->table->clock();
	struct buffer body = { 0 };

	if (process->surveying)
		return true;
	if (!process->table->live || process->retired || now < process->next_survey)
		return false;

	struct survey *survey = malloc(sizeof(*survey));

	if (!survey)
		return false;
	*survey = (struct survey){ .process = process,
				   .request = { process->pid, tid },
				   .asked_at = now };
	buffer_append(&body, &survey->request, sizeof(survey->request));
	if (helper_ask(process->table->modules->opener, REQUEST_MAPS, &body, -1, on_maps, survey) <
	    0) {
		free(survey);
		return false;
	}
	process_ref(process);
	if (now > process->next_survey + LONGEST_PAUSE)
		process->survey_pause = 0;
	process->survey_pause = CLAMP(2 * process->survey_pause, FIRST_PAUSE, LONGEST_PAUSE);
	process->next_survey = now + process->survey_pause;
	process->surveying = true;
	return true;
}

struct heir {
	struct waiter waiter;
	struct process *child;
	struct process *parent;
};

/* Gives the child what the parent had at the fork. Returns false if that is in any doubt. */
static bool inherit(struct process *child, const struct process *parent)
{
	bool certain = parent->certain && !child->doubted_at;

	for (size_t i = 0; parent->space && i < parent->space->mappings.count; i++) {
		const struct mapping *mapping = &parent->space->mappings.items[i];

		if (mapping->since > child->born)
			certain = false;
		else if (!space_overlap(child->space, mapping->start, mapping->end))
			process_map(child, *mapping);
	}
	return certain;
}

static void on_parent_surveyed(struct waiter *waiter)
{
	CLEANUP(freep) struct heir *heir = CONTAINER_OF(waiter, struct heir, waiter);
	struct process *child = heir->child;

	child->certain = inherit(child, heir->parent);
	process_unref(heir->parent);
	child->surveying = false;
	if (!child->certain && !list_empty(&child->waiters) && survey_start(child, child->pid))
		process_unref(child);
	else
		end(child);
}

void survey_through_parent(struct process *child, struct process *parent)
{
	struct heir *heir = survey_start(parent, parent->pid) ? malloc(sizeof(*heir)) : NULL;

	if (!heir)
		return;
	*heir = (struct heir){ { .wake = on_parent_surveyed },
			       process_ref(child),
			       process_ref(parent) };
	list_append(&parent->waiters, &heir->waiter.link);
	child->surveying = true;
}
