#include "collect/perfdata/recording.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"

#define DOWNLOAD_PATIENCE MINUTE

struct naming recording_naming(const struct recording_choices *choices)
{
	struct naming naming = choices->naming;

	naming.download_patience = DOWNLOAD_PATIENCE;
	return naming;
}

struct replay_options recording_replay_options(const struct input *input)
{
	const struct recording_choices *choices = input->recording;

	return (struct replay_options){
		.source = { input->name, input->fd, &input->bytes, choices->event },
		.root = choices->root,
		.naming = recording_naming(choices),
		.from = input->from,
		.to = input->to,
		.step = input->step,
		.with_times = choices->with_times,
	};
}

static void ignore_once(UNUSED int number)
{
}

void recording_outlast_writer(int fd)
{
	struct sigaction action;
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
	    sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
		sigaction(SIGINT,
			  &(struct sigaction){ .sa_handler = ignore_once,
					       .sa_flags = SA_RESETHAND | SA_RESTART },
			  NULL);
}

int recording_replay(const struct replay_options *options)
{
	CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
	CLEANUP(replay_freep) struct replay *replay = NULL;
	int r = sd_event_new(&loop);

	if (r < 0)
		return log_error(r, "cannot make an event loop: %m");
	recording_outlast_writer(options->source.fd);
	r = replay_start(loop, options, &replay);
	return r < 0 ? r : sd_event_loop(loop);
}

void recording_explain_times(const struct perf_reader *reader)
{
	if (!reader->header.has_wall_clock)
		log_info("%s has no wall clock, so times are reckoned from when it was written; "
			 "'perf record -k monotonic' makes them exact",
			 reader->source.name);
}

struct delivery {
	struct input *input;
	bool needs_times;
};

static int deliver(void *context, const struct perf_reader *reader, const struct profile *profile)
{
	struct delivery *delivery = context;

	if (delivery->needs_times)
		recording_explain_times(reader);
	delivery->needs_times = false;
	return delivery->input->deliver(delivery->input, profile);
}

int recording_read(struct input *input)
{
	struct replay_options options = recording_replay_options(input);
	struct delivery delivery = { input, input->from || input->to != NEVER };

	options.with_idle = true;
	options.on_window = deliver;
	options.context = &delivery;
	return recording_replay(&options);
}
