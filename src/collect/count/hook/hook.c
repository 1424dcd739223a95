/*
 * libpilotlight-count: the hook that -finstrument-functions calls on entry to every function.
 *
 * A call finds its site through two private arrays, and adds one to that site's counter for this
 * CPU. The hook may run anywhere: in a signal handler, in malloc, before our own constructor. So
 * nothing in this folder locks or allocates, and system calls are made through syscall(), since a
 * program may bring its own, instrumented, open() or mmap().
 *
 * `hints` suggests a site for an address, and the suggestion holds if `address_of` agrees. That one
 * word is all that must be true, so no race between threads can count a call for another function.
 */
#include <dlfcn.h>

#include "collect/count/hook/per_cpu.h"
#include "collect/count/hook/sites.h"

#define EXPORT __attribute__((visibility("default")))
#define HINTS (1U << 20)
#define HINTS_TRIED 16

EXPORT void __cyg_profile_func_enter(void *function, void *caller);
EXPORT void __cyg_profile_func_exit(void *function, void *caller);

static struct counters *counters;
static uint32_t cpu_count;
static bool is_off;

static uint32_t hints[HINTS];
static uintptr_t address_of[MAX_SITES];
static unsigned unloading; /* threads that are in dlclose */
static unsigned unloads;

static struct counters *attach(void)
{
	struct counters *attached = __atomic_load_n(&counters, __ATOMIC_ACQUIRE);
	uint32_t cpus;

	if (attached)
		return attached;

	struct counters *ours = counters_map(secure_getenv(COUNTERS_VARIABLE), &cpus);

	if (!ours)
		return NULL;
	if (!__atomic_compare_exchange_n(&counters, &attached, ours, false, __ATOMIC_ACQ_REL,
					 __ATOMIC_ACQUIRE)) {
		counters_unmap(ours, cpus);
		return attached;
	}
	__atomic_store_n(&cpu_count, cpus, __ATOMIC_RELAXED);
	return ours;
}

/* Before main() can clear the environment, or give up its privileges. */
__attribute__((constructor)) static void attach_early(void)
{
	int saved_errno = errno;

	__atomic_store_n(&is_off, !attach(), __ATOMIC_RELAXED);
	errno = saved_errno;
}

/* Neighbours in the code are neighbours here, so that a small program touches few pages. */
static inline uint32_t *hint_for(uintptr_t address, unsigned try)
{
	return &hints[(address / 16 + try) % HINTS];
}

static inline uint32_t hinted_site(uintptr_t address, unsigned try)
{
	return __atomic_load_n(hint_for(address, try), __ATOMIC_RELAXED);
}

static inline uintptr_t site_address(uint32_t site)
{
	return __atomic_load_n(&address_of[site], __ATOMIC_ACQUIRE);
}

static inline void count(uint32_t site)
{
	struct counters *file = __atomic_load_n(&counters, __ATOMIC_RELAXED);

	if (!per_cpu_increment(&file->of_cpu[0][site],
			       __atomic_load_n(&cpu_count, __ATOMIC_RELAXED)))
		__atomic_fetch_add(&file->shared[site], 1, __ATOMIC_RELAXED);
}

static void remember(uintptr_t address, uint32_t site)
{
	unsigned try = 0;

	if (site == OVERFLOW_SITE || __atomic_load_n(&unloading, __ATOMIC_SEQ_CST))
		return;
	while (try < HINTS_TRIED - 1 && site_address(hinted_site(address, try)))
		try++;
	__atomic_store_n(hint_for(address, try), site, __ATOMIC_RELAXED);
	__atomic_store_n(&address_of[site], address, __ATOMIC_SEQ_CST);
	/* A dlclose that has begun meanwhile may have swept past already. */
	if (__atomic_load_n(&unloading, __ATOMIC_SEQ_CST))
		__atomic_store_n(&address_of[site], 0, __ATOMIC_SEQ_CST);
}

static __attribute__((noinline)) void count_slowly(uintptr_t address)
{
	if (__atomic_load_n(&is_off, __ATOMIC_RELAXED))
		return;
	for (unsigned try = 1; try < HINTS_TRIED; try++) {
		uint32_t site = hinted_site(address, try);

		if (site_address(site) == address) {
			count(site);
			return;
		}
	}

	int saved_errno = errno;
	struct counters *file = attach();

	if (file) {
		uint32_t site = site_at(file, address, __atomic_load_n(&unloads, __ATOMIC_SEQ_CST));

		remember(address, site);
		count(site);
	}
	errno = saved_errno;
}

void __cyg_profile_func_enter(void *function, UNUSED void *caller)
{
	uintptr_t address = (uintptr_t)function;
	uint32_t site = hinted_site(address, 0);

	/* The address of a weak function that was inlined, and is defined nowhere, is null. */
	if (__builtin_expect(address && site_address(site) == address, true))
		count(site);
	else if (address)
		count_slowly(address);
}

void __cyg_profile_func_exit(UNUSED void *function, UNUSED void *caller)
{
}

static void forget_addresses(void)
{
	const struct counters *file = __atomic_load_n(&counters, __ATOMIC_SEQ_CST);
	uint32_t last = file ? __atomic_load_n(&file->header.last_site, __ATOMIC_SEQ_CST) : 0;

	for (uint32_t site = 1; site <= MIN(last, MAX_SITES - 1); site++)
		if (__atomic_load_n(&address_of[site], __ATOMIC_SEQ_CST))
			__atomic_store_n(&address_of[site], 0, __ATOMIC_RELAXED);
}

/*
 * The next library is likely to be loaded where this one was, perhaps by another thread before we
 * return. So no address is trusted from the start of the call to its end.
 */
EXPORT int dlclose(void *handle)
{
	int (*next)(void *) = dlsym(RTLD_NEXT, "dlclose");

	__atomic_fetch_add(&unloading, 1, __ATOMIC_SEQ_CST);
	forget_addresses();

	int result = next(handle);

	__atomic_fetch_add(&unloads, 1, __ATOMIC_SEQ_CST);
	__atomic_fetch_sub(&unloading, 1, __ATOMIC_SEQ_CST);
	return result;
}
