#include "net/export/otlp/reply.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/text.h"
#include "format/gzip.h"
#include "net/export/grpc.h"

#define MAX_RESPONSE (4 * MIB)

/* The numbers of fields. */
enum {
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_REJECTED = 1,
	PARTIAL_MESSAGE = 2,
	STATUS_MESSAGE = 2, /* google.rpc.Status */
	STATUS_DETAILS = 3,
	ANY_TYPE = 1,
	ANY_VALUE = 2,
	RETRY_DELAY = 1,
	DURATION_SECONDS = 1,
	DURATION_NANOSECONDS = 2,
};

struct field {
	bool is_there;
	uint64_t number;
	struct reader bytes;
};

/*
 * Steps to the next field with this tag. Only the beginning of a reply is kept, which protobuf-c
 * would refuse whole. These messages hold only varints and bytes.
 */
static struct field next_field(struct reader *message, uint64_t tag)
{
	while (reader_left(message)) {
		uint64_t key = reader_uleb(message);
		struct field field = { true, reader_uleb(message) };

		if (key % 8 == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
			field.bytes =
				reader_slice(message, MIN(field.number, reader_left(message)));
		else if (key % 8 != PROTOBUF_C_WIRE_TYPE_VARINT)
			break;
		if (key / 8 == tag)
			return field;
	}
	return (struct field){ 0 };
}

static struct field field_of(struct reader message, uint64_t tag)
{
	return next_field(&message, tag);
}

/* For "%.*s". */
#define TEXT_OF(reader) \
	(int)MIN((reader).size, 400), (reader).size ? (const char *)(reader).data : ""

/* What has been taken in part is never sent again. */
static void judge_success(struct reader response, struct upload_attempt *attempt)
{
	struct reader partial = field_of(response, RESPONSE_PARTIAL_SUCCESS).bytes;
	struct reader message = field_of(partial, PARTIAL_MESSAGE).bytes;
	uint64_t rejected = field_of(partial, PARTIAL_REJECTED).number;

	attempt->verdict = rejected	  ? VERDICT_REFUSED
			   : message.size ? VERDICT_WARNED
					  : VERDICT_ACCEPTED;
	if (rejected)
		snprintf(attempt->words, sizeof(attempt->words),
			 "partial success, with %" PRIu64 " rejected: %.*s", rejected,
			 TEXT_OF(message));
	else
		snprintf(attempt->words, sizeof(attempt->words), "%.*s", TEXT_OF(message));
}

static enum upload_verdict judge_http_failure(const struct http_reply *reply)
{
	switch (reply->status) {
	case 429: /* OTLP's four */
	case 502:
	case 503:
	case 504:
	case 401: /* the credentials or the address */
	case 403:
	case 404:
	case 407:
		return VERDICT_LATER;
	default:
		return reply->status < 400 || export_asks_for_tls(reply) ? VERDICT_LATER
									 : VERDICT_REFUSED;
	}
}

void otlp_judge_http(const struct http_reply *reply, struct upload_attempt *attempt)
{
	bool is_protobuf = strstr(reply->content_type, "protobuf");
	struct reader body = reader_of(reply->body, is_protobuf ? reply->size : 0);
	struct reader message = field_of(body, STATUS_MESSAGE).bytes;

	if (reply->status / 100 != 2) {
		attempt->verdict = judge_http_failure(reply);
		if (is_protobuf)
			snprintf(attempt->words, sizeof(attempt->words), "HTTP %ld: %.*s",
				 reply->status, TEXT_OF(message));
	} else if (is_protobuf || !reply->size || strstr(reply->content_type, "json")) {
		judge_success(body, attempt);
	} else {
		export_judge_stranger(reply, attempt);
	}
}

/* Whether the status has a google.rpc.RetryInfo. If so, sets the wait. */
static bool read_retry_info(const struct http_reply *reply, struct upload_attempt *attempt)
{
	uint8_t bytes[sizeof(reply->grpc_details)];
	size_t size = 0;

	if (sodium_base642bin(bytes, sizeof(bytes), reply->grpc_details,
			      strlen(reply->grpc_details), "=", &size, NULL,
			      sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0)
		return false;

	struct reader status = reader_of(bytes, size);

	for (struct field any; (any = next_field(&status, STATUS_DETAILS)).is_there;) {
		struct reader info = field_of(any.bytes, ANY_VALUE).bytes;
		struct reader delay = field_of(info, RETRY_DELAY).bytes;
		struct reader url = field_of(any.bytes, ANY_TYPE).bytes;
		char type[512];

		snprintf(type, sizeof(type), "%.*s", TEXT_OF(url));
		if (!text_equal(path_name(type), "google.rpc.RetryInfo"))
			continue;
		attempt->retry_after =
			MIN(field_of(delay, DURATION_SECONDS).number, INT32_MAX) * SECOND +
			field_of(delay, DURATION_NANOSECONDS).number % SECOND;
		return true;
	}
	return false;
}

static enum upload_verdict judge_grpc_failure(int status, bool has_retry_info)
{
	switch (status) {
	case GRPC_CANCELLED: /* OTLP's six */
	case GRPC_DEADLINE_EXCEEDED:
	case GRPC_ABORTED:
	case GRPC_OUT_OF_RANGE:
	case GRPC_UNAVAILABLE:
	case GRPC_DATA_LOSS:
	case GRPC_UNAUTHENTICATED: /* the credentials or the address */
	case GRPC_PERMISSION_DENIED:
	case GRPC_NOT_FOUND:
	case GRPC_UNIMPLEMENTED:
		return VERDICT_LATER;
	case GRPC_RESOURCE_EXHAUSTED:
		return has_retry_info ? VERDICT_LATER : VERDICT_REFUSED;
	default:
		return VERDICT_REFUSED;
	}
}

void otlp_judge_grpc(const struct http_reply *reply, struct upload_attempt *attempt)
{
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	int status = grpc_read_status(reply, attempt);
	bool is_compressed;
	struct reader response = grpc_read_message(reply, &is_compressed);

	if (status < 0)
		return;
	if (status != GRPC_OK) {
		attempt->verdict = judge_grpc_failure(status, read_retry_info(reply, attempt));
	} else if (!is_compressed) {
		judge_success(response, attempt);
	} else if (gzip_read(response.data, response.size, MAX_RESPONSE, &plain) == 0) {
		judge_success(reader_of(plain.data, plain.size), attempt);
	} else { /* a whole success has nothing to say */
		attempt->verdict = VERDICT_REFUSED;
		snprintf(attempt->words, sizeof(attempt->words),
			 "partial success, too long to read");
	}
}
