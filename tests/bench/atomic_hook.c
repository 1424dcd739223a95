/* The simplest exact hook, to measure libpilotlight-count against: it never asks who called. */
static unsigned long calls;

void __cyg_profile_func_enter(void *function __attribute__((unused)),
			      void *caller __attribute__((unused)))
{
	__atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
}

void __cyg_profile_func_exit(void *function __attribute__((unused)),
			     void *caller __attribute__((unused)))
{
}
