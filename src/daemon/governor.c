#include "daemon/governor.h"

#include "base/clock.h"

#define SHORTEST_SPAN SECOND
#define BURST (10 * SECOND)
#define ROOM_TO_DOUBLE 3 /* more than two, or it would swing back at once */

static void slow_down(struct governor *governor)
{
	double use = governor->use;

	while (use > governor->cpus && governor->frequency >> (governor->halvings + 1)) {
		governor->halvings++;
		use /= 2;
	}
	governor->debt = 0;
}

bool governor_review(struct governor *governor, uint64_t now, uint64_t cost)
{
	if (!governor->cpus || (governor->time && now < governor->time + SHORTEST_SPAN))
		return false;

	unsigned before = governor->halvings;
	double span = (double)(now - governor->time);
	double spent = (double)(cost - MIN(cost, governor->cost));
	bool is_start_up = !governor->time;

	governor->time = now;
	governor->cost = cost;
	if (is_start_up)
		return false;
	governor->use = spent / span;
	governor->debt = MAX(0, governor->debt + spent - governor->cpus * span);
	if (governor->debt > governor->cpus * BURST)
		slow_down(governor);
	else if (before && !governor->debt && governor->use * ROOM_TO_DOUBLE < governor->cpus)
		governor->halvings--;
	return governor->halvings != before;
}
