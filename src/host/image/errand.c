#include "host/image/errand.h"

#include "base/clock.h"
#include "binary/symbol/unnamed.h"
#include "host/image/names.h"
#include "host/image/registry.h"

#define POLL_MICROSECONDS 10000

int errand_init(struct errand *errand, const struct naming *naming,
		const struct file_source *source)
{
	struct modules_config config = { OWN_EXECUTABLE, .naming = *naming, .source = source };
	int r = sd_event_new(&errand->loop);

	return r < 0 ? r : modules_new(errand->loop, &config, &errand->modules);
}

void errand_close(struct errand *errand)
{
	while (errand->modules && cache_is_writing(&errand->modules->cache, clock_now()))
		sd_event_run(errand->loop, POLL_MICROSECONDS);
	modules_close(errand->modules);
}

void errand_release(struct errand *errand)
{
	modules_free(errand->modules);
	sd_event_unref(errand->loop);
}

void errand_wait(struct errand *errand)
{
	modules_ask_names(errand->modules);
	sd_event_run(errand->loop, POLL_MICROSECONDS);
}

void errand_name(struct errand *errand, struct module *module, uint64_t place,
		 struct symbol_answer *ret)
{
	while (!module_name_want(module, place))
		errand_wait(errand);
	module_name(module, place, ret);
	if (answer_is_stand_in(ret))
		ret->count = 0;
}
