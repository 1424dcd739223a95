/*
 * The loop keeps the queue, so the death of pl-upload loses nothing. All that can block is an
 * errand for a thread: it saves the cursor, and then sees the next round through. So a crash
 * repeats at most the round that was in flight.
 */
#include "daemon/uploader.h"

#include <string.h>
#include <sys/socket.h>

#include "base/chores.h"
#include "base/log.h"
#include "base/shortage.h"
#include "base/timer.h"
#include "daemon/upload_round.h"

#define FINISH_PATIENCE (3 * SECOND)
#define LINGER (30 * SECOND) /* of an idle process, whose connections serve the next window too */

struct errand {
	struct chore chore;
	bool saves;
	struct upload_cursor cursor;
	int save_error;

	bool sends;
	struct upload_round round;
	bool process_is_ready;
	int round_error;
};

struct uploader {
	sd_event *loop;
	struct buffer target; /* as it crosses */
	struct upload_queue queue;
	struct timer timer;

	struct chores *chores;
	struct errand errand;
	bool is_busy; /* the errand and the process are then the thread's */
	struct spawned process;
	struct timer idle_timer;

	struct timer finish_timer;
	void (*finished)(void *context);
	void *context;
	bool is_stopped;
	bool has_ended;
};

DEFINE_CLEANUP(struct uploader *, uploader_free)

static void run_errand(struct chore *chore)
{
	struct uploader *uploader = CONTAINER_OF(chore, struct uploader, errand.chore);
	struct errand *errand = &uploader->errand;

	errand->save_error =
		errand->saves ? upload_cursor_save(errand->round.folder, &errand->cursor) : 0;
	if (!errand->sends)
		return;
	errand->round_error =
		errand->process_is_ready ? 0 : net_process_await_start(&uploader->process);
	errand->process_is_ready = errand->round_error == 0;
	if (errand->process_is_ready)
		errand->round_error = upload_round_run(&errand->round, &uploader->process);
}

static void end_process(void *context)
{
	struct uploader *uploader = context;

	net_process_end(&uploader->process, uploader->has_ended ? NULL : uploader->loop);
	uploader->errand.process_is_ready = false;
}

static void end_round(struct uploader *uploader)
{
	int error = uploader->errand.round_error;
	/* A batch can be too much for memory, but it takes only one descriptor at a time. */
	bool may_be_batch =
		uploader->errand.process_is_ready && (error == -ENOMEM || !is_shortage(error));

	if (error == 0) {
		upload_queue_settle(&uploader->queue, &uploader->errand.round.report, clock_now());
		timer_set(&uploader->idle_timer, clock_now() + LINGER);
		return;
	}
	if (!uploader->is_stopped)
		upload_queue_fail(&uploader->queue, net_process_failure(error),
				  may_be_batch ? error : 0, clock_now());
	end_process(uploader);
}

static void on_errand_done(struct chore *chore)
{
	struct uploader *uploader = CONTAINER_OF(chore, struct uploader, errand.chore);

	uploader->is_busy = false;
	if (uploader->errand.save_error)
		log_warning(uploader->errand.save_error,
			    "cannot write " CURSOR_NAME ": %m; a restart would send windows again");
	if (uploader->errand.sends)
		end_round(uploader);
	timer_set(&uploader->timer, 0);
}

static void start_errand(struct uploader *uploader, bool sends)
{
	struct errand *errand = &uploader->errand;

	errand->chore = (struct chore){ .work = run_errand, .done = on_errand_done };
	errand->sends = sends;
	errand->saves = uploader->queue.cursor_moved;
	errand->cursor = uploader->queue.cursor;
	uploader->queue.cursor_moved = false;
	uploader->is_busy = true;
	chores_add(uploader->chores, &errand->chore);
}

static int prepare_round(struct uploader *uploader, const struct upload_order *order)
{
	struct upload_round *round = &uploader->errand.round;

	message_release(&round->order);
	round->order.code = NET_UPLOAD;
	buffer_append(&round->order.body, order, sizeof(*order));
	buffer_append(&round->order.body, uploader->target.data, uploader->target.size);
	round->windows.count = 0;
	if (round->order.body.failed || array_reserve(&round->windows, order->windows) < 0)
		return -ENOMEM;
	round->windows.count = order->windows;
	memcpy(round->windows.items, uploader->queue.windows.items,
	       order->windows * sizeof(struct stored_file));
	return uploader->process.pid ? 0 : net_process_start("upload", -1, &uploader->process);
}

/* Does whatever is due. It may be called at any time. */
static void proceed(void *context)
{
	struct uploader *uploader = context;
	struct upload_queue *queue = &uploader->queue;
	struct upload_order order;

	if (uploader->is_busy || uploader->has_ended)
		return;
	if (uploader->is_stopped) {
		end_process(uploader);
		if (queue->cursor_moved)
			start_errand(uploader, false);
		return;
	}

	bool has_order = upload_queue_next(queue, clock_read(CLOCK_REALTIME), &order);
	bool is_due = has_order && clock_now() >= queue->next_try;
	int r = is_due ? prepare_round(uploader, &order) : 0;

	if (r < 0)
		upload_queue_fail(queue, net_process_failure(r), 0, clock_now());
	if (is_due && r == 0) {
		timer_set(&uploader->idle_timer, NEVER);
		start_errand(uploader, true);
	} else if (queue->cursor_moved) {
		start_errand(uploader, false);
	} else if (has_order && queue->next_try != NEVER) {
		timer_set(&uploader->timer, queue->next_try);
	} else if (queue->is_finishing) {
		timer_set(&uploader->finish_timer, 0);
	}
}

static void on_finished(void *context)
{
	struct uploader *uploader = context;

	uploader->has_ended = true;
	if (uploader->finished)
		TAKE(uploader->finished)(uploader->context);
}

int uploader_configure(struct uploader *uploader, const struct upload_options *options,
		       uint64_t window)
{
	CLEANUP(buffer_release) struct buffer target = { 0 };

	upload_target_append(&target, &options->target);
	if (target.failed)
		return log_error(-ENOMEM, "cannot configure uploads: %m");
	buffer_release(&uploader->target);
	uploader->target = buffer_take(&target);
	upload_queue_configure(&uploader->queue, options, window);
	timer_set(&uploader->timer, 0);
	return 0;
}

static struct upload_cursor load_cursor(const char *folder)
{
	struct upload_cursor cursor = { 0 };
	int r = upload_cursor_load(folder, &cursor);

	if (r < 0)
		log_warning(0, "cannot use %s/" CURSOR_NAME ": %s; windows may be uploaded again",
			    folder,
			    r == -EBADMSG ? "it is damaged, or of another version" : strerror(-r));
	return cursor;
}

int uploader_new(sd_event *loop, const char *folder, const stored_files *found,
		 struct uploader **ret)
{
	CLEANUP(uploader_freep) struct uploader *uploader = malloc(sizeof(*uploader));

	if (!uploader)
		return log_error(-ENOMEM, "cannot start uploading: %m");
	*uploader = (struct uploader){ loop, .errand.round = { folder, EMPTY_MESSAGE } };

	int r = timer_init(&uploader->timer, loop, proceed, uploader);

	r = r ?: timer_init(&uploader->idle_timer, loop, end_process, uploader);
	r = r ?: timer_init(&uploader->finish_timer, loop, on_finished, uploader);
	r = r ?: chores_new(loop, &uploader->chores);
	r = r
		    ?: upload_queue_resume(&uploader->queue, load_cursor(folder), found,
					   clock_read(CLOCK_REALTIME));
	if (r < 0)
		return log_error(r, "cannot start uploading: %m");
	*ret = TAKE(uploader);
	return 0;
}

void uploader_stop(struct uploader *uploader)
{
	uploader->is_stopped = true;
	if (uploader->process.pid)
		shutdown(uploader->process.socket, SHUT_RDWR); /* which ends any round */
	if (uploader->timer.source)
		timer_set(&uploader->timer, 0);
}

void uploader_free(struct uploader *uploader)
{
	if (!uploader)
		return;
	uploader->has_ended = true;
	uploader_stop(uploader);
	chores_free(uploader->chores);
	if (uploader->queue.cursor_moved)
		(void)upload_cursor_save(uploader->errand.round.folder, &uploader->queue.cursor);
	end_process(uploader);
	timer_release(&uploader->timer);
	timer_release(&uploader->idle_timer);
	timer_release(&uploader->finish_timer);
	message_release(&uploader->errand.round.order);
	free(uploader->errand.round.windows.items);
	buffer_release(&uploader->target);
	free(uploader->queue.windows.items);
	free(uploader);
}

void uploader_add(struct uploader *uploader, const struct stored_file *window)
{
	upload_queue_add(&uploader->queue, window);
	timer_set(&uploader->timer, 0);
}

void uploader_set_paused(struct uploader *uploader, bool is_paused)
{
	uploader->queue.is_paused = is_paused;
	if (is_paused)
		timer_set(&uploader->timer, 0);
}

void uploader_finish(struct uploader *uploader, void (*done)(void *context), void *context)
{
	uint64_t deadline = clock_now() + FINISH_PATIENCE;

	uploader->finished = done;
	uploader->context = context;
	upload_queue_finish(&uploader->queue);
	timer_set(&uploader->finish_timer, uploader->queue.next_try < deadline ? deadline : 0);
	timer_set(&uploader->timer, 0);
}

uint64_t uploader_unsent_from(const struct uploader *uploader)
{
	return upload_queue_unsent_from(&uploader->queue);
}

struct upload_stats uploader_stats(const struct uploader *uploader)
{
	return upload_queue_stats(&uploader->queue);
}
