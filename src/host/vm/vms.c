#include "host/vm/vms.h"

#include "base/clock.h"

#define MAX_READERS 64
#define AFTERLIFE MINUTE /* of the glossary: no sample of the last VM waits so long */

int vms_new(sd_event *loop, struct modules *modules, struct vms **ret)
{
	struct vms *vms = malloc(sizeof(*vms));

	if (!vms)
		return -ENOMEM;
	*vms = (struct vms){ loop, modules };
	list_init(&vms->readers);
	*ret = vms;
	return 0;
}

void vms_close(struct vms *vms)
{
	if (!vms)
		return;
	vms->is_closed = true;
	list_for_each(struct vm_reader, reader, &vms->readers, link)
		helper_close(reader->helper);
}

static void reader_free(struct vm_reader *reader)
{
	list_remove(&reader->link);
	helper_free(reader->helper);
	free(reader);
}

void vms_free(struct vms *vms)
{
	if (!vms)
		return;
	list_for_each(struct vm_reader, reader, &vms->readers, link)
		reader_free(reader);
	glossary_release(&vms->glossary);
	free(vms);
}

void vms_tick(struct vms *vms)
{
	uint64_t now = vms->modules->files.now;

	list_for_each(struct vm_reader, reader, &vms->readers, link)
		if (!reader->users) {
			vms->past_cpu_time += helper_cpu_time(reader->helper);
			reader_free(reader);
		}
	if (!list_empty(&vms->readers))
		vms->had_readers_at = now;
	else if (vms->had_readers_at + AFTERLIFE < now)
		glossary_release(&vms->glossary);
	glossary_tick(&vms->glossary, now);
}

uint64_t vms_cpu_time(struct vms *vms)
{
	uint64_t time = vms->past_cpu_time;

	list_for_each(struct vm_reader, reader, &vms->readers, link)
		time += helper_cpu_time(reader->helper);
	return time;
}

struct vm_reader *vms_reader(struct vms *vms, uint64_t user)
{
	size_t count = 0;

	list_for_each(struct vm_reader, reader, &vms->readers, link) {
		count++;
		if (reader->user == user) {
			reader->users++;
			return reader;
		}
	}

	CLEANUP(freep) struct vm_reader *reader = calloc(1, sizeof(*reader));

	if (!reader || count == MAX_READERS || vms->is_closed ||
	    helper_new(vms->loop, vms->modules->config.executable, &reader_role, &vms->quarantine,
		       &reader->helper) < 0)
		return NULL;
	reader->user = user;
	reader->users = 1;
	list_append(&vms->readers, &reader->link);
	return TAKE(reader);
}
