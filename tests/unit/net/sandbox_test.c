#include <fcntl.h>
#include <linux/landlock.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/macros.h"
#include "net/sandbox.h"

#include <cmocka.h>

#define UNCONFINED (-1)
#define REFUSED 7

static char file[] = "/tmp/pilotlight-test-XXXXXX";

static int read_file(void)
{
	return open(file, O_RDONLY | O_CLOEXEC);
}

static int write_file(void)
{
	return open(file, O_WRONLY | O_CLOEXEC);
}

static int read_hosts(void)
{
	return open("/etc/hosts", O_RDONLY | O_CLOEXEC);
}

static int start_program(void)
{
	return execl("/bin/true", "true", NULL);
}

static int start_process(void)
{
	return _Fork();
}

static int signal_itself(void)
{
	return kill(getpid(), 0);
}

static int make_socket(void)
{
	return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static bool can(int sandbox, int (*act)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		bool is_ready = sandbox == UNCONFINED || sandbox_enter(sandbox) == 0;

		syscall(SYS_exit_group, !is_ready ? EXIT_FAILURE : act() < 0 ? REFUSED : 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status) &&
		    (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == REFUSED));
	return WEXITSTATUS(status) == 0;
}

static void assert_taken_away(int (*act)(void))
{
	assert_true(can(UNCONFINED, act));
	assert_false(can(SANDBOX_CLIENT, act));
	assert_false(can(SANDBOX_SERVER, act));
}

static void neither_reads_a_file_that_is_for_root_alone(UNUSED void **state)
{
	assert_int_equal(chmod(file, 0660), 0);
	assert_taken_away(read_file);
}

static void neither_reads_a_file_that_is_for_all(UNUSED void **state)
{
	if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0)
		skip();
	assert_int_equal(chmod(file, 0666), 0);
	assert_taken_away(read_file);
}

static void neither_writes_starts_or_signals_anything(UNUSED void **state)
{
	assert_int_equal(chmod(file, 0666), 0);
	assert_taken_away(write_file);
	assert_taken_away(start_program);
	assert_taken_away(start_process);
	assert_taken_away(signal_itself);
}

static void only_the_client_can_find_and_reach_a_server(UNUSED void **state)
{
	assert_true(can(SANDBOX_CLIENT, read_hosts) && can(SANDBOX_CLIENT, make_socket));
	assert_false(can(SANDBOX_SERVER, read_hosts) || can(SANDBOX_SERVER, make_socket));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(neither_reads_a_file_that_is_for_root_alone),
		cmocka_unit_test(neither_reads_a_file_that_is_for_all),
		cmocka_unit_test(neither_writes_starts_or_signals_anything),
		cmocka_unit_test(only_the_client_can_find_and_reach_a_server),
	};
	CLEANUP(closep) int fd = mkstemp(file);
	int failures = fd < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);

	unlink(file);
	return failures;
}
