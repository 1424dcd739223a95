#include <setjmp.h>
#include <stdarg.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/channel.h"

#include <cmocka.h>

static void a_large_message_crosses_in_parts_with_its_file(UNUSED void **state)
{
	CLEANUP(message_release) struct message sent = { .code = 7 };
	CLEANUP(message_release) struct message received = EMPTY_MESSAGE;
	CLEANUP(closep) int file = memfd_create("file", 0);
	int ends[2], parts = 0;

	assert_int_equal(write(file, "text", 5), 5);
	sent.fd = envelope_seal(file);
	for (uint32_t i = 0; i < 500000; i++)
		buffer_append(&sent.body, &i, sizeof(i));
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	for (; message_send(ends[0], &sent) == -EAGAIN; parts++)
		assert_int_equal(message_receive(ends[1], &received, 4 * MIB), -EAGAIN);
	assert_int_equal(message_receive(ends[1], &received, 4 * MIB), 0);
	assert_true(parts > 0);
	assert_int_equal(received.code, 7);
	assert_int_equal(received.body.size, sent.body.size);
	assert_memory_equal(received.body.data, sent.body.data, sent.body.size);

	for (int i = 0; i < 2; i++) {
		CLEANUP(closep) int inside = envelope_peek(received.fd);
		char text[5];

		assert_int_equal(pread(inside, text, sizeof(text), 0), 5);
		assert_string_equal(text, "text");
	}
	close(ends[0]);
	close(ends[1]);
}

static void an_envelope_of_content_is_stale_once_its_file_is_written(UNUSED void **state)
{
	const struct timespec times[] = { { 1, 2 }, { 1, 2 } };
	CLEANUP(closep) int file = memfd_create("file", 0);

	assert_int_equal(write(file, "old", 3), 3);
	assert_int_equal(futimens(file, times), 0);

	CLEANUP(closep) int envelope = envelope_seal_content(file, 3, 1000000002);
	CLEANUP(closep) int inside = envelope_peek(envelope);

	assert_true(inside >= 0);
	assert_int_equal(pwrite(file, "new", 3, 0), 3);
	assert_int_equal(envelope_peek(envelope), -ESTALE);
}

static int receive_header_alone(uint32_t size)
{
	CLEANUP(message_release) struct message received = EMPTY_MESSAGE;
	struct message_header header = { 0, size };
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	assert_int_equal(write(ends[0], &header, sizeof(header)), sizeof(header));
	close(ends[0]);

	CLEANUP(closep) int socket = ends[1];

	return message_receive(socket, &received, MIB);
}

static void a_peer_can_neither_claim_any_size_nor_pass_off_half_a_message(UNUSED void **state)
{
	assert_int_equal(receive_header_alone(0), 0);
	assert_int_equal(receive_header_alone(1), -EPIPE);
	assert_int_equal(receive_header_alone(UINT32_MAX), -EMSGSIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_envelope_of_content_is_stale_once_its_file_is_written),
		cmocka_unit_test(a_large_message_crosses_in_parts_with_its_file),
		cmocka_unit_test(a_peer_can_neither_claim_any_size_nor_pass_off_half_a_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
