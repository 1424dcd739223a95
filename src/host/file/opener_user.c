/*
 * Opens a file that root is kept out of, as the user whose process maps it. FUSE admits only a
 * process whose ids, real and saved too, are all its owner's. That user could then signal it and
 * change its limits, so a child that has no privilege left does this one thing, and exits.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/privileges.h"
#include "host/file/opener.h"
#include "host/file/proc_maps.h"
#include "host/file/proc_status.h"

static int open_and_send(int path_fd, const struct proc_status *owner, pid_t parent, int socket)
{
	struct message reply = EMPTY_MESSAGE;

	/* If the file system stalls, the opener is killed, and this must go with it. */
	if (privileges_drop_to(owner->user, owner->group) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		return -EACCES;
	reply.fd = proc_reopen(path_fd);
	reply.code = MIN(reply.fd, 0);

	struct file_identity identity = file_identity_of(reply.fd);

	buffer_append(&reply.body, &identity, sizeof(identity));
	return message_send(socket, &reply);
}

int opener_open_as_user(uint32_t tid, int path_fd, struct file_identity *ret)
{
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	struct proc_status owner;
	pid_t parent = getpid();
	int ends[2];

	if (proc_status_read(tid, &owner) < 0)
		return -EACCES;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	CLEANUP(closep) int ours = ends[0];
	CLEANUP(closep) int theirs = ends[1];
	pid_t child = fork();

	if (child < 0)
		return last_error();
	if (child == 0) {
		close(HELPER_SOCKET);
		_exit(open_and_send(path_fd, &owner, parent, theirs) < 0);
	}
	closep(&theirs);

	int r = message_receive(ours, &reply, sizeof(*ret));
	struct reader body = reader_of(reply.body.data, reply.body.size);

	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (r < 0 || reply.code < 0)
		return r < 0 ? -EACCES : reply.code;
	if (reply.fd < 0)
		return -EMFILE;
	reader_copy(&body, ret, sizeof(*ret));
	return take_fd(&reply.fd);
}
