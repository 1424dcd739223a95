/* This program is also the helper, whose role has short bounds. */
#include <setjmp.h>
#include <stdarg.h>

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "host/helper/helper.h"

#include <cmocka.h>

#define PENDING 1
#define DEVICE 7

enum {
	GIVE_FILE,
	STALL,
	NEED_ROOM
};

static int give_file(UNUSED struct reader *body, UNUSED int file, struct message *reply)
{
	buffer_append(&reply->body, &(pid_t){ getpid() }, sizeof(pid_t));
	reply->fd = memfd_create("file", 0);
	return reply->fd < 0 ? last_error() : 0;
}

static int stall(UNUSED struct reader *body, UNUSED int file, UNUSED struct message *reply)
{
	return pause();
}

/* Slow enough to be set aside, where it makes do without memory. */
static int need_room(struct reader *body, int file, struct message *reply)
{
	if (getenv(HELPER_ASIDE)) {
		errno = ENOMEM;
		return 0;
	}
	usleep(500000);
	return give_file(body, file, reply);
}

static struct role role = {
	.name = "test",
	.privileged = true,
	.pipeline = 4,
	.max_reply = KIB,
	.deadline = MINUTE,
	.handlers = { [GIVE_FILE] = give_file, [STALL] = stall, [NEED_ROOM] = need_room },
};

static sd_event *loop;
static struct helper *helper;
static struct quarantine quarantine;
static struct rlimit usual_files;

struct answer {
	int code;
	pid_t pid; /* only if a descriptor came too */
};

static void on_reply(void *context, struct message *reply)
{
	*(struct answer *)context =
		(struct answer){ reply->code, reply->fd < 0 ? 0 : *(pid_t *)reply->body.data };
}

static void start(uint64_t patience, uint64_t linger)
{
	role.patience = patience;
	role.linger = linger;
	quarantine = (struct quarantine){ 0 };
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual_files), 0);
	assert_true(sd_event_new(&loop) >= 0);
	assert_int_equal(helper_new(loop, OWN_EXECUTABLE, &role, &quarantine, &helper), 0);
}

static int stop(UNUSED void **state)
{
	helper_free(helper);
	sd_event_unref(loop);
	signal(SIGCHLD, SIG_DFL);
	return setrlimit(RLIMIT_NOFILE, &usual_files);
}

static void ask(uint64_t device, int type, struct answer *answer)
{
	answer->code = PENDING;
	assert_int_equal(
		helper_ask_on(helper, device, type, &(struct buffer){ 0 }, -1, on_reply, answer),
		0);
}

static void turn(void)
{
	assert_true(sd_event_run(loop, MINUTE / MICROSECOND) >= 0);
}

static int await(const struct answer *answer)
{
	while (answer->code == PENDING)
		turn();
	return answer->code;
}

static void allow_files(rlim_t count)
{
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, usual_files.rlim_max }),
			 0);
}

static void a_request_waits_out_a_shortage_of_descriptors(UNUSED void **state)
{
	struct answer answer;

	start(10 * SECOND, MINUTE);
	/* First no process can start, and then the descriptor of a running one cannot arrive. */
	for (int round = 0; round < 2; round++) {
		allow_files(3);
		ask(DEVICE, GIVE_FILE, &answer);
		turn();
		turn();
		assert_int_equal(answer.code, PENDING);
		allow_files(usual_files.rlim_cur);
		assert_int_equal(await(&answer), 0);
		assert_true(answer.pid > 0);
	}
}

static void a_lasting_shortage_blames_no_file(UNUSED void **state)
{
	struct answer answer;

	start(20 * MILLISECOND, MINUTE);
	allow_files(3);
	ask(DEVICE, GIVE_FILE, &answer);
	assert_int_equal(await(&answer), -EMFILE);
	assert_false(quarantine_has(&quarantine, DEVICE));
}

static void an_idle_helper_is_ended_and_reaped_even_if_sigchld_is_ignored(UNUSED void **state)
{
	struct answer answer;

	start(10 * SECOND, MILLISECOND);
	for (int round = 0; round < 2; round++) {
		signal(SIGCHLD, round ? SIG_IGN : SIG_DFL);
		ask(DEVICE, GIVE_FILE, &answer);
		assert_int_equal(await(&answer), 0);
		while (kill(answer.pid, 0) == 0)
			assert_true(sd_event_run(loop, 10000) >= 0);
	}
}

static void a_stall_fails_only_its_own_device(UNUSED void **state)
{
	struct answer stalled, other;

	start(400 * MILLISECOND, MINUTE);
	ask(DEVICE, STALL, &stalled);
	ask(DEVICE + 1, GIVE_FILE, &other);
	assert_int_equal(await(&other), 0);
	assert_int_equal(await(&stalled), -EHOSTDOWN);
	assert_true(quarantine_has(&quarantine, DEVICE));
}

static void what_does_not_fit_a_side_lane_is_done_in_the_main_one(UNUSED void **state)
{
	struct answer answer;

	start(2 * SECOND, MINUTE);
	ask(DEVICE, NEED_ROOM, &answer);
	assert_int_equal(await(&answer), 0);
	assert_true(answer.pid > 0);
}

int main(int argc, UNUSED char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_request_waits_out_a_shortage_of_descriptors, stop),
		cmocka_unit_test_teardown(a_lasting_shortage_blames_no_file, stop),
		cmocka_unit_test_teardown(
			an_idle_helper_is_ended_and_reaped_even_if_sigchld_is_ignored, stop),
		cmocka_unit_test_teardown(a_stall_fails_only_its_own_device, stop),
		cmocka_unit_test_teardown(what_does_not_fit_a_side_lane_is_done_in_the_main_one,
					  stop),
	};

	return argc > 1 ? helper_run(&role) : cmocka_run_group_tests(tests, NULL, NULL);
}
