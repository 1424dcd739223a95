#include "base/chores.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/thread.h"

struct chores {
	pthread_t thread;
	int worked_fd; /* counts the chores that enter `worked` */
	sd_event_source *source;
	size_t unfinished; /* only the loop uses it */

	pthread_mutex_t lock; /* of what follows */
	pthread_cond_t changed;
	struct list waiting;
	struct list worked;
	bool closing;
};

static void *work(void *context)
{
	struct chores *chores = context;

	pthread_mutex_lock(&chores->lock);
	while (!chores->closing) {
		struct chore *chore = list_first(&chores->waiting, struct chore, link);

		if (!chore) {
			pthread_cond_wait(&chores->changed, &chores->lock);
			continue;
		}
		pthread_mutex_unlock(&chores->lock);
		chore->work(chore);
		pthread_mutex_lock(&chores->lock);
		list_append(&chores->worked, &chore->link);
		pthread_mutex_unlock(&chores->lock); /* or the loop wakes only to wait for it */
		eventfd_write(chores->worked_fd, 1);
		pthread_mutex_lock(&chores->lock);
	}
	pthread_mutex_unlock(&chores->lock);
	return NULL;
}

static void finish_worked(struct chores *chores)
{
	eventfd_t count = 0;

	for (eventfd_read(chores->worked_fd, &count); count > 0; count--) {
		pthread_mutex_lock(&chores->lock);

		struct chore *chore = CONTAINER_OF(chores->worked.next, struct chore, link);

		list_remove(&chore->link);
		pthread_mutex_unlock(&chores->lock);
		chores->unfinished--;
		chore->done(chore);
	}
}

static int on_worked(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		     void *context)
{
	finish_worked(context);
	return 0;
}

int chores_new(sd_event *loop, struct chores **ret)
{
	CLEANUP(closep) int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	CLEANUP(freep) struct chores *chores = fd < 0 ? NULL : malloc(sizeof(*chores));

	if (!chores)
		return last_error();
	*chores = (struct chores){ .worked_fd = fd,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };
	list_init(&chores->waiting);
	list_init(&chores->worked);

	int r = sd_event_add_io(loop, &chores->source, fd, EPOLLIN, on_worked, chores);

	if (r >= 0)
		r = thread_start(work, chores, &chores->thread);
	if (r < 0) {
		sd_event_source_disable_unref(chores->source);
		return r;
	}
	take_fd(&fd);
	*ret = TAKE(chores);
	return 0;
}

void chores_free(struct chores *chores)
{
	if (!chores)
		return;
	while (chores->unfinished) {
		poll(&(struct pollfd){ .fd = chores->worked_fd, .events = POLLIN }, 1, -1);
		finish_worked(chores);
	}
	pthread_mutex_lock(&chores->lock);
	chores->closing = true;
	pthread_cond_signal(&chores->changed);
	pthread_mutex_unlock(&chores->lock);
	pthread_join(chores->thread, NULL);
	sd_event_source_disable_unref(chores->source);
	closep(&chores->worked_fd);
	free(chores);
}

void chores_add(struct chores *chores, struct chore *chore)
{
	chores->unfinished++;
	pthread_mutex_lock(&chores->lock);
	list_append(&chores->waiting, &chore->link);
	pthread_mutex_unlock(&chores->lock);
	pthread_cond_signal(&chores->changed);
}
