/* What differs between the back ends: their paths, their limits, their requests and replies. */
#pragma once

#include "net/export/push.pb-c.h"
#include "net/http_client.h"

#define PUSH_MAX_LABELS 24 /* Pyroscope allows a series 30, and adds some of its own */
#define PUSH_MAX_LABEL_NAME 1024
#define PUSH_MAX_LABEL_VALUE 2048

enum push_verdict {
	PUSH_ACCEPTED,
	PUSH_REFUSED, /* it would be refused again */
	PUSH_LATER,   /* the fault is the server's, or the network's */
	PUSH_UNCLEAR, /* it may be either, so it is worth a few more tries */
};

struct push_outcome {
	enum push_verdict verdict;
	char words[512]; /* the server's, as they came */
};

/* Of each profile that is sent, and `bytes` of each request too. */
struct push_limits {
	size_t bytes; /* before compression */
	size_t samples;
	size_t depth;
};

struct push_protocol {
	const char *name;
	const char *path; /* follows the user's URL */
	const char *content_type;
	uint64_t max_age;
	struct push_limits limits;
	bool is_grpc;
	/* Adds to a request's body. NULL if the protocol takes whole files instead. */
	void (*add_series)(struct buffer *body, Push__Label **labels, size_t label_count,
			   Push__Profile *profile);
};

#define PUSH_PROTOCOL_NAMES "pyroscope, parca or http"

/* NULL if there is none of that name. */
const struct push_protocol *push_protocol_find(const char *name);
void push_judge(const struct push_protocol *protocol, const struct http_reply *reply,
		struct push_outcome *ret);
