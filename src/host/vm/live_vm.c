#include "host/vm/live_vm.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/recognise.h"

#define EAGER_TRIES 16 /* before there are pauses between them */

struct live_vm *live_vm_new(struct module *module, const struct locator *locator, uint64_t base)
{
	struct vms *vms = module->registry->vms;
	struct live_vm *vm = malloc(sizeof(*vm));

	if (!vm)
		return NULL;
	*vm = (struct live_vm){ vms,
				++vms->last_id,
				1,
				module_ref(module),
				*locator,
				base,
				.envelope = -1,
				.rounds_done = 1 };
	snprintf(vm->attachment.words.name, sizeof(vm->attachment.words.name), "%s",
		 interpreter_kind(live_vm_language(vm))->name);
	list_init(&vm->waiters);
	return vm;
}

static void close_memory(struct live_vm *vm)
{
	if (!vm->reader)
		return;
	TAKE(vm->reader)->users--;
	vm->vms->open_count--;
	closep(&vm->envelope);
}

void live_vm_unref(struct live_vm *vm)
{
	if (!vm || --vm->references)
		return;
	close_memory(vm);
	module_unref(vm->module);
	intern_release(&vm->wanted);
	intern_release(&vm->asked);
	free(vm);
}

struct buffer live_vm_request(const struct live_vm *vm)
{
	struct vm_request request = { vm->id, live_vm_language(vm), vm->attachment };
	struct buffer body = { 0 };

	buffer_append(&body, &request, sizeof(request));
	return body;
}

int live_vm_ask(struct live_vm *vm, enum request_type type, struct buffer *body,
		reply_handler *handler, void *context)
{
	int r = helper_ask_on(vm->reader->helper, MEMORY_DEVICE(vm->id), type, body, vm->envelope,
			      handler, context);

	vm->references += r == 0;
	return r;
}

static void refuse(struct live_vm *vm)
{
	const struct interpreter_words *words = &vm->attachment.words;

	vm->state = VM_REFUSED;
	close_memory(vm);
	if (!vm->module->interpreter.has_warned && vm->module->registry->config.compiles_ahead)
		log_warning(0, "%s is %s, which shows only its native frames: %s", vm->module->path,
			    words->name, words->reason);
	vm->module->interpreter.has_warned = true;
}

static void end_attempt(struct live_vm *vm, int result)
{
	struct interpreter_words *words = &vm->attachment.words;

	if (result == 0)
		words->reason[0] = '\0';
	else if (result == -EAGAIN)
		snprintf(words->reason, sizeof(words->reason), "it has not started yet");
	else if (result != -ENOTSUP)
		snprintf(words->reason, sizeof(words->reason), "its memory cannot be read: %s",
			 strerror(-result));

	if (result == 0)
		vm->state = VM_ATTACHED;
	else if (result == -ENOTSUP || result == -EACCES || result == -EPERM)
		refuse(vm);
	else if (++vm->tries > EAGER_TRIES)
		retry_fail(&vm->retry, -EAGAIN, module_now(vm->module));
	vm->is_attaching = false;
	waiters_wake(&vm->waiters);
}

static void make_printable(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++)
		*text = isprint((uint8_t)*text) ? *text : '?';
}

static void on_attached(void *context, struct message *reply)
{
	struct live_vm *vm = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	int64_t result = (int64_t)reader_u64(&body);
	struct vm_attachment found;

	reader_copy(&body, &found, sizeof(found));
	make_printable(found.words.name, sizeof(found.words.name));
	make_printable(found.words.reason, sizeof(found.words.reason));
	if (body.failed || (result && result != -EAGAIN && result != -ENOTSUP))
		result = reply->code ?: -EIO;
	else
		vm->attachment = found;
	end_attempt(vm, (int)result);
	live_vm_unref(vm);
}

static int ask_attach(struct live_vm *vm)
{
	struct buffer body = live_vm_request(vm);

	buffer_append(&body, &vm->module->interpreter.facts, sizeof(struct interpreter_facts));
	buffer_append(&body, &vm->base, sizeof(vm->base));
	return live_vm_ask(vm, REQUEST_VM_ATTACH, &body, on_attached, vm);
}

static int take_memory(struct live_vm *vm, struct message *reply)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);

	if (reply->code < 0)
		return reply->code;
	vm->reader = vm->vms->open_count < MAX_VMS ? vms_reader(vm->vms, reader_u64(&body)) : NULL;
	if (!vm->reader)
		return -ENOSPC;
	vm->vms->open_count++;
	vm->envelope = take_fd(&reply->fd);
	return 0;
}

static void on_memory(void *context, struct message *reply)
{
	struct live_vm *vm = context;
	int r = take_memory(vm, reply) ?: ask_attach(vm);

	if (r < 0)
		end_attempt(vm, r);
	live_vm_unref(vm);
}

static int ask_memory(struct live_vm *vm, uint32_t tid)
{
	struct memory_request request = { vm->locator, vm->module->file.id.inode };
	struct buffer body = { 0 };

	request.locator.tid = tid;
	buffer_append(&body, &request, sizeof(request));

	int r = helper_ask_on(vm->module->registry->opener, ANY_DEVICE, REQUEST_MEMORY, &body, -1,
			      on_memory, vm);

	vm->references += r == 0;
	return r;
}

struct list *live_vm_awaited(struct live_vm *vm, uint32_t tid, uint64_t time)
{
	if (vm->state == VM_UNATTACHED && !vm->is_attaching && vm->tried_at <= time &&
	    !retry_error(&vm->retry, module_now(vm->module))) {
		vm->tried_at = clock_now();
		vm->is_attaching = (vm->reader ? ask_attach(vm) : ask_memory(vm, tid)) == 0;
	}
	return vm->is_attaching ? &vm->waiters : NULL;
}

static struct glossary_key key_of(const struct live_vm *vm, const struct vm_mark *mark)
{
	return (struct glossary_key){ vm->id,	      mark->object, mark->check,
				      mark->position, mark->kind,   live_vm_language(vm) };
}

bool live_vm_find(const struct live_vm *vm, const struct vm_mark *mark, struct glossary_entry *ret)
{
	struct glossary_key key = key_of(vm, mark);

	return glossary_find(&vm->vms->glossary, &key, ret);
}

static void on_names(void *context, struct message *reply);

static void end_round(struct live_vm *vm)
{
	intern_release(&vm->asked);
	vm->rounds_done++;
}

static void begin_round(struct live_vm *vm)
{
	if (intern_count(&vm->asked) || !intern_count(&vm->wanted))
		return;

	struct buffer body = live_vm_request(vm);

	vm->asked = vm->wanted;
	vm->wanted = (struct intern){ 0 };
	for (size_t i = 0; i < intern_count(&vm->asked); i++)
		buffer_append(&body, intern_data(&vm->asked, i), sizeof(struct vm_mark));
	if (live_vm_ask(vm, REQUEST_VM_NAMES, &body, on_names, vm) < 0)
		end_round(vm);
}

static void on_names(void *context, struct message *reply)
{
	struct live_vm *vm = context;
	struct reader answers = reader_of(reply->body.data, reply->body.size);

	for (size_t i = 0; i < intern_count(&vm->asked) && reader_left(&answers); i++) {
		struct glossary_key key = key_of(vm, intern_data(&vm->asked, i));

		glossary_add(&vm->vms->glossary, vm->vms->modules, &key, &answers);
	}
	end_round(vm);
	begin_round(vm);
	waiters_wake(&vm->waiters);
	live_vm_unref(vm);
}

uint64_t live_vm_want(struct live_vm *vm, const struct vm_mark *marks, size_t count)
{
	uint64_t next = vm->rounds_done + 1 + (intern_count(&vm->asked) > 0);
	uint64_t round = vm->rounds_done;

	for (size_t i = 0; i < count; i++) {
		struct vm_mark mark = marks[i];
		struct glossary_key key = key_of(vm, &mark);

		mark.depth = 0;
		if (glossary_is_current(&vm->vms->glossary, &key))
			continue;
		if (intern_find(&vm->asked, &mark, sizeof(mark)) >= 0)
			round = MAX(round, vm->rounds_done + 1);
		else if (intern_count(&vm->wanted) == MAX_MARKS_ASKED)
			return 0;
		else if (intern_add(&vm->wanted, &mark, sizeof(mark)) >= 0)
			round = next;
	}
	begin_round(vm);
	return round;
}
