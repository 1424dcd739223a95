/*
 * A back end for guests, on https://localhost:8443: tls_sink CERTIFICATE KEY
 * It keeps each body as N.pb.gz in its folder, but answers 503 while there is a file "down" there.
 */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *contents_of(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = NULL;

	if (!file || getdelim(&text, &(size_t){ 0 }, '\0', file) < 0)
		exit(EXIT_FAILURE);
	fclose(file);
	return text;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *data,
				  size_t *size, void **body)
{
	static unsigned count;
	char name[32];

	(void)context, (void)url, (void)method, (void)version;
	if (!*body)
		return (*body = fopen("draft", "w")) ? MHD_YES : MHD_NO;
	if (*size) {
		*size -= fwrite(data, 1, *size, *body);
		return MHD_YES;
	}
	fclose(*body);
	snprintf(name, sizeof(name), "%u.pb.gz", ++count);

	unsigned status = access("down", F_OK) == 0 || rename("draft", name) < 0 ? 503 : 200;

	return MHD_queue_response(connection, status,
				  MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT));
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, htons(8443), { htonl(INADDR_LOOPBACK) } };

	if (argc != 3 ||
	    !MHD_start_daemon(MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_TLS, 0, NULL, NULL,
			      on_request, NULL, MHD_OPTION_SOCK_ADDR, &address,
			      MHD_OPTION_HTTPS_MEM_CERT, contents_of(argv[1]),
			      MHD_OPTION_HTTPS_MEM_KEY, contents_of(argv[2]), MHD_OPTION_END))
		return EXIT_FAILURE;
	return pause();
}
