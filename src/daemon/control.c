#include "daemon/control.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/log.h"
#include "base/text.h"

#define REQUEST_SNAPSHOT "snapshot"
#define MAX_CLIENTS 64
#define MAX_PACKET (PATH_MAX + 64)
#define CLIENT_PATIENCE_SECONDS 30

struct control {
	struct daemon *daemon;
	const char *path; /* once the socket there is ours */
	int lock;
	sd_event_source *listener;
	struct list clients; /* oldest first */
	size_t client_count;
};

struct client {
	struct control *control;
	struct list link;
	sd_event_source *source;
	struct snapshot_request request;
};

DEFINE_CLEANUP(struct control *, control_free)

static int address_of(const char *path, struct sockaddr_un *ret)
{
	if (strlen(path) >= sizeof(ret->sun_path))
		return -ENAMETOOLONG;
	*ret = (struct sockaddr_un){ AF_UNIX };
	memcpy(ret->sun_path, path, strlen(path));
	return 0;
}

/* Takes over `fd`, whatever happens. */
static int watch(sd_event *loop, int fd, sd_event_io_handler_t handler, void *context,
		 sd_event_source **ret)
{
	int r = sd_event_add_io(loop, ret, fd, EPOLLIN, handler, context);

	if (r < 0)
		close(fd);
	return r < 0 ? r : sd_event_source_set_io_fd_own(*ret, true);
}

static void client_free(struct client *client)
{
	client->control->client_count--;
	list_remove(&client->link);
	list_remove(&client->request.link);
	sd_event_source_disable_unref(client->source);
	free(client);
}

static void reply(struct client *client, const char *verdict, const char *text)
{
	char packet[MAX_PACKET];

	snprintf(packet, sizeof(packet), "%s %s", verdict, text);
	send(sd_event_source_get_io_fd(client->source), packet, strlen(packet), MSG_NOSIGNAL);
	client_free(client);
}

static void on_snapshot(struct snapshot_request *request, const char *path, int error)
{
	struct client *client = CONTAINER_OF(request, struct client, request);

	reply(client, path ? "ok" : "error", path ? path : strerror(-error));
}

static int on_request(sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct client *client = context;
	char request[32] = "";

	if (recv(fd, request, sizeof(request) - 1, 0) < 0 && errno == EAGAIN)
		return 0;
	sd_event_source_set_enabled(source, SD_EVENT_OFF);
	if (text_equal(request, REQUEST_SNAPSHOT))
		daemon_snapshot(client->control->daemon, &client->request);
	else
		reply(client, "error", "unknown request");
	return 0;
}

static int on_connection(sd_event_source *source, int listener, UNUSED uint32_t events,
			 void *context)
{
	struct control *control = context;
	CLEANUP(closep) int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	CLEANUP(freep) struct client *client = fd < 0 ? NULL : malloc(sizeof(*client));

	if (!client)
		return 0;
	*client = (struct client){ control, .request = { .done = on_snapshot } };
	if (watch(sd_event_source_get_event(source), take_fd(&fd), on_request, client,
		  &client->source) < 0)
		return 0;
	if (control->client_count++ == MAX_CLIENTS)
		reply(list_first(&control->clients, struct client, link), "error",
		      "too many requests at once");
	list_append(&control->clients, &TAKE(client)->link);
	return 0;
}

/* A lock beside the socket tells a running daemon's from one that was left behind. */
static int claim(struct control *control, const char *path)
{
	char name[PATH_MAX];
	struct stat status;

	snprintf(name, sizeof(name), "%.*s", (int)(path_name(path) - path), path);
	mkdir(name, 0755);
	if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
		return -EEXIST;
	snprintf(name, sizeof(name), "%s.lock", path);
	control->lock = open(name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (control->lock < 0)
		return last_error();
	if (flock(control->lock, LOCK_EX | LOCK_NB) < 0)
		return -EADDRINUSE;
	unlink(path);
	control->path = path;
	return 0;
}

int control_open(sd_event *loop, const char *path, struct daemon *daemon, struct control **ret)
{
	CLEANUP(control_freep) struct control *control = malloc(sizeof(*control));
	struct sockaddr_un address;

	if (!control)
		return -ENOMEM;
	*control = (struct control){ daemon, .lock = -1 };
	list_init(&control->clients);

	int r = address_of(path, &address);

	if (r == 0)
		r = claim(control, path);
	if (r < 0)
		return r;

	CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* The file is born with the socket's mode. */
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, MAX_CLIENTS) < 0)
		return last_error();
	r = watch(loop, take_fd(&fd), on_connection, control, &control->listener);
	if (r < 0)
		return r;
	*ret = TAKE(control);
	return 0;
}

void control_free(struct control *control)
{
	if (!control)
		return;
	list_for_each(struct client, client, &control->clients, link)
		client_free(client);
	sd_event_source_disable_unref(control->listener);
	if (control->path)
		unlink(control->path);
	closep(&control->lock);
	free(control);
}

static int send_request(int fd, const char *path, const char *request)
{
	struct timeval patience = { CLIENT_PATIENCE_SECONDS };
	struct sockaddr_un address;
	int r = address_of(path, &address);

	if (r == 0 && (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
		       setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
		       connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
		       send(fd, request, strlen(request), MSG_NOSIGNAL) < 0))
		return last_error();
	return r;
}

int control_ask_snapshot(const char *path, char ret[static PATH_MAX])
{
	CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int r = fd < 0 ? last_error() : send_request(fd, path, REQUEST_SNAPSHOT);
	char packet[MAX_PACKET] = "";

	if (r < 0)
		return log_error(r, "cannot reach the daemon at %s: %m; %s", path,
				 r == -EACCES ? "run as root, with sudo"
					      : "start it, or give its --socket");
	if (recv(fd, packet, sizeof(packet) - 1, 0) <= 0)
		return log_error(-ETIMEDOUT, "the daemon at %s did not answer; see its log", path);

	const char *file = text_after(packet, "ok "), *cause = text_after(packet, "error ");

	if (!file)
		return log_error(-EIO, "the daemon could not take a snapshot: %s",
				 cause ? cause : packet);
	snprintf(ret, PATH_MAX, "%.*s", PATH_MAX - 1, file);
	return 0;
}
