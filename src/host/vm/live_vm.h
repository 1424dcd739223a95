/*
 * The VM of one process, and the way to its reader. It is attached when a walk first meets
 * generated code, by which time it has nearly always started. Its marks are named in rounds, one at
 * a time, so many samples that show one new method cost one question.
 */
#pragma once

#include "host/vm/protocol.h"
#include "host/vm/vms.h"

struct live_vm {
	struct vms *vms;
	uint64_t id;
	unsigned references;
	struct module *module;	/* a reference */
	struct locator locator; /* of its text */
	uint64_t base;		/* from its offsets to addresses */

	enum {
		VM_UNATTACHED,
		VM_ATTACHED,
		VM_REFUSED, /* for good; the attachment's words say why */
	} state;
	struct vm_attachment attachment;
	bool is_attaching;
	uint64_t tried_at;
	unsigned tries;
	struct retry retry;
	int envelope;		  /* of its memory, or -1 */
	struct vm_reader *reader; /* once there is one */

	struct intern wanted; /* marks, for the next round */
	struct intern asked;  /* in the round that is under way, if there are any */
	uint64_t rounds_done; /* counted from 1 */
	struct list waiters;  /* for the attachment, or the end of a round */
};

/* A reference, or NULL. */
struct live_vm *live_vm_new(struct module *module, const struct locator *locator, uint64_t base);
void live_vm_unref(struct live_vm *vm);

static inline enum language live_vm_language(const struct live_vm *vm)
{
	return vm->module->interpreter.facts.language;
}

/* Attaches it, unless that has been tried since `time`. Returns where to wait for that, or NULL. */
struct list *live_vm_awaited(struct live_vm *vm, uint32_t tid, uint64_t time);

/* The start of a request's body. */
struct buffer live_vm_request(const struct live_vm *vm);
/* As helper_ask, of its reader. On success it takes a reference, which the handler must drop. */
int live_vm_ask(struct live_vm *vm, enum request_type type, struct buffer *body,
		reply_handler *handler, void *context);

/*
 * Asks for those of the marks that are not known. Returns the number of rounds after which they
 * have all been tried; or 0 if they do not fit this round, and should be offered again after it.
 */
uint64_t live_vm_want(struct live_vm *vm, const struct vm_mark *marks, size_t count);
bool live_vm_find(const struct live_vm *vm, const struct vm_mark *mark, struct glossary_entry *ret);
