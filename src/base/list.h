/* Intrusive, circular, doubly linked lists. A zeroed link is in no list; a head needs list_init. */
#pragma once

#include "base/macros.h"

struct list {
	struct list *next;
	struct list *previous;
};

static inline void list_init(struct list *head)
{
	head->next = head->previous = head;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_linked(const struct list *link)
{
	return link->next != NULL;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
	if (!link->next)
		return;
	link->previous->next = link->next;
	link->next->previous = link->previous;
	*link = (struct list){ 0 };
}

/* Moves `link` to the end of the list, from wherever it is. */
static inline void list_append(struct list *head, struct list *link)
{
	list_remove(link);
	*link = (struct list){ .next = head, .previous = head->previous };
	head->previous->next = link;
	head->previous = link;
}

/* The item that holds `link`, or NULL if that is the head. */
static inline void *list_item(const struct list *head, struct list *link, size_t offset)
{
	return link == head ? NULL : (char *)link - offset;
}

#define list_first(head, type, member) \
	((type *)list_item(head, (head)->next, offsetof(type, member)))

/* Declares `item` and visits each. The body may remove or free that item, but no other. */
#define list_for_each(type, item, head, member)                                                  \
	for (type *item = list_first(head, type, member), *item##_next;                          \
	     (item) &&                                                                           \
	     (item##_next = list_item(head, (item)->member.next, offsetof(type, member)), true); \
	     (item) = item##_next)
