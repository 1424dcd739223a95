/*
 * Profiles itself for half a second, and prints its stacks. With an argument, it writes a flame
 * graph there too. Run it as root.
 *
 *	cc -O2 profile_self.c $(pkg-config --cflags --libs pilotlight) -o profile_self
 */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <pilotlight.h>

static void check(int result)
{
	if (result < 0) {
		fprintf(stderr, "%s\n", pilotlight_error());
		exit(EXIT_FAILURE);
	}
}

__attribute__((noinline)) static void do_some_work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
		for (volatile int i = 0; i < 1000000; i++)
			continue;
}

static int print_stack(const struct pilotlight_stack *stack, void *out)
{
	/* The library's helper processes are our descendants, so they are in scope too. */
	if (stack->pid != getpid())
		return 0;
	fprintf(out, "%5" PRIu64 "  %s", stack->samples, stack->thread);
	for (size_t i = stack->depth; i--;)
		fprintf(out, " > %s", stack->frames[i]->name);
	fputc('\n', out);
	return 0;
}

int main(int argc, char **argv)
{
	struct pilotlight_options *options;
	struct pilotlight_session *session;
	struct pilotlight_profile *profile;

	check(pilotlight_options_new(&options));
	check(pilotlight_options_add_pid(options, getpid()));
	check(pilotlight_start(options, &session));
	pilotlight_options_free(options);

	do_some_work();

	check(pilotlight_take(session, &profile));
	pilotlight_stop(session);

	check(pilotlight_profile_walk(profile, print_stack, stdout));
	if (argc > 1) {
		FILE *page = fopen(argv[1], "w");

		if (!page) {
			perror(argv[1]);
			return EXIT_FAILURE;
		}
		check(pilotlight_profile_write(profile, "html", page));
		fclose(page);
	}
	pilotlight_profile_free(profile);
	return EXIT_SUCCESS;
}
