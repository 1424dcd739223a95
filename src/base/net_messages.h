/*
 * What the daemon and its net program say to each other. Structs cross as they lie in memory, which
 * is why the two must be of one build. The daemon trusts nothing that it is told.
 */
#pragma once

#include "base/channel.h"
#include "base/clock.h"
#include "base/reader.h"

#define NET_PROGRAM "pilotlight-net"
#define NET_BUILD_ID_SIZE 20
#define NET_MAX_MESSAGE (4 * MIB)

/* A reply's code is 0 or a negative errno. */
enum net_message {
	/* From the daemon. */
	NET_HELLO = 1, /* its build ID, and any socket to serve. -ENOEXEC is another build */
	NET_CHECK,     /* a target; gives an upload_check */
	NET_UPLOAD,    /* an upload_order and a target; gives an upload_report */
	NET_CAPTURED,  /* a capture_end, and the profile's file; has no reply */

	/* From pl-upload, while it carries out an order. Each has a uint32_t, and gives a file. */
	NET_OPEN_WINDOW,     /* by its place in the batch */
	NET_OPEN_CREDENTIAL, /* an enum credential */

	/* From pl-listen. */
	NET_HEALTH,  /* gives nothing */
	NET_METRICS, /* gives their text */
	/*
	 * The seconds, as a uint64_t, and any secret of the client's. Gives the capture's number,
	 * as a uint32_t. -EPERM: there is no token; -ENOKEY: it cannot be read; -EACCES: the secret
	 * is another; -ERANGE: bad seconds; -EBUSY: too many captures.
	 */
	NET_CAPTURE,
};

#define MAX_CAPTURES 4

struct capture_end {
	uint32_t number;
	int32_t error; /* -ECANCELED if the daemon is stopping */
};

/* For each, net/export/ defines ID_exporter. The name is for --upload-protocol. */
#define EXPORTERS(each)                                                         \
	each(pyroscope, "pyroscope") each(parca, "parca") each(otlp, OTLP_HTTP) \
		each(otlp_grpc, OTLP_GRPC) each(http, "http")
#define EXPORTER_NAMES "pyroscope, parca, otlp, otlp-grpc or http"
#define OTLP_HTTP "otlp"
#define OTLP_GRPC "otlp-grpc"

#define UPLOAD_MAX_TIMEOUT (5 * MINUTE)
#define UPLOAD_MAX_LABELS 24 /* Pyroscope allows a series 30, and adds some of its own */
#define UPLOAD_MAX_PAIRS 32
#define UPLOAD_MAX_AT_ONCE 16
#define UPLOAD_HOST_SIZE 256

enum credential {
	CREDENTIAL_TOKEN, /* a bearer token or, with a user, the password */
	CREDENTIAL_AUTHORITIES,
	CREDENTIAL_CERTIFICATE,
	CREDENTIAL_KEY,
	CREDENTIALS
};

/* Names and values in turn, none of them empty, and then NULL. */
typedef const char *upload_pairs[2 * UPLOAD_MAX_PAIRS + 1];

/* How to reach a server. Every text but the URL may be NULL. */
struct http_route {
	const char *url;
	const char *proxy;
	const char *user;
	const char *files[CREDENTIALS];
	upload_pairs headers; /* their values are secrets */
	uint64_t timeout;     /* for the whole of a request */
};

/* Where windows go, and how. */
struct upload_target {
	const char *protocol;
	struct http_route route;
	const char *tenant;			   /* or NULL */
	const char *labels[UPLOAD_MAX_LABELS + 1]; /* their keys; ends with NULL */

	/* Only OTLP has these. */
	upload_pairs attributes; /* of every resource, in place of any from its labels */
	bool has_whole_url;	 /* so no path is added */
	bool is_uncompressed;
};

void upload_target_append(struct buffer *body, const struct upload_target *target);
/* Its texts point into the reader's bytes. */
struct upload_target upload_target_read(struct reader *body);

struct upload_check {
	uint64_t max_age;	     /* of what the back end takes */
	char host[UPLOAD_HOST_SIZE]; /* with its port: the part of the URL that can be logged */
	char fault[256];	     /* of the URL, or empty */
};

/* Which of the requests of a batch are settled: accepted or refused, and so never sent again. */
struct upload_progress {
	uint64_t checksum; /* of them all: other options cut a batch another way */
	uint64_t settled;  /* the first so many */
	uint64_t ahead;	   /* and number `settled + i`, if bit i is set */
};

#define UPLOAD_LOOK_AHEAD 64

/* Asks for one round: the first few requests that are not settled, sent side by side. */
struct upload_order {
	struct upload_progress progress;
	uint64_t first; /* the times in the names of the batch's windows */
	uint64_t last;
	uint64_t windows;
};

enum upload_verdict {
	VERDICT_ACCEPTED,
	VERDICT_REFUSED, /* for what it holds, so it would be refused again */
	VERDICT_LATER,	 /* the fault lies with the server, the way there, or the credentials */
	VERDICT_UNCLEAR, /* it may be either, so it is worth a few more tries */
	VERDICT_WARNED,	 /* accepted, with words that the user should see */
};

static inline bool verdict_is_final(enum upload_verdict verdict)
{
	return verdict == VERDICT_ACCEPTED || verdict == VERDICT_WARNED ||
	       verdict == VERDICT_REFUSED;
}

struct upload_attempt {
	uint64_t number;
	uint64_t bytes;
	uint64_t retry_after;
	enum upload_verdict verdict;
	char words[512]; /* the server's */
};

struct upload_report {
	uint64_t checksum; /* if it is not the order's, the batch has been begun again */
	uint64_t requests; /* in the whole batch */
	uint32_t deleted;  /* these two count the windows that were left out of it */
	uint32_t unreadable;
	int32_t read_error;
	uint32_t attempt_count;
	struct upload_attempt attempts[UPLOAD_MAX_AT_ONCE];
};
