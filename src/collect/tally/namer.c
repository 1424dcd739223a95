#include "collect/tally/namer.h"

#include "base/log.h"
#include "collect/tally/tally.h"
#include "host/file/mapped_file.h"
#include "host/image/errand.h"
#include "host/image/names.h"
#include "profile/merge.h"
#include "profile/stored.h"

struct namer {
	struct recorded_files search;
	struct errand errand;
	bool tries_again;	      /* where names were looked for in vain */
	struct intern keys;	      /* a build ID and a path */
	ARRAY(struct module *) known; /* for each key, a reference; or NULL */
};

int namer_new(const struct naming *naming, const char *root, struct namer **ret)
{
	struct namer *namer = calloc(1, sizeof(*namer));

	if (!namer)
		return -ENOMEM;
	namer->search = recorded_files_under(root);
	namer->search.are_for_names = true;
	namer->tries_again = naming->debug_folders.count || naming->debuginfod_url;

	int r = errand_init(&namer->errand, naming, &namer->search.source);

	if (r < 0)
		namer_free(namer);
	else
		*ret = namer;
	return r;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	errand_close(&namer->errand);
	for (size_t i = 0; i < namer->known.count; i++)
		module_unref(namer->known.items[i]);
	errand_release(&namer->errand);
	intern_release(&namer->keys);
	free(namer->known.items);
	free(namer);
}

static struct recorded_id parse_build_id(const char *text)
{
	struct recorded_id id = { 0 };

	for (; id.size < sizeof(id.bytes) && text[0] && text[1]; text += 2)
		id.bytes[id.size++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	return id;
}

/* `number` stands in for an inode, so that two builds at one path are two files. */
static struct module *open_module(struct namer *namer, const char *path, const char *build_id,
				  size_t number)
{
	struct mmap_event mmap = { .file.inode = number + 1,
				   .path = path,
				   .build_id = parse_build_id(build_id) };
	struct mapped_file *file =
		mapped_file_get(namer->errand.modules, &mmap, &(struct locator){ 0 }, 0, false);

	while (file && file->looking)
		errand_wait(&namer->errand);

	struct module *module = file ? mapped_file_module(file) : NULL;
	bool found = module && !module->file.unreachable;

	if (!found && path[0] == '/')
		log_warning(0, "%s %s here, so its code has no names; --root can say where it is",
			    path,
			    module && module->file.error == -ESTALE ? "is another build"
								    : "cannot be read");
	module = found ? module_ref(module) : NULL;
	mapped_file_unref(file);
	if (module) /* any question brings its layout */
		errand_name(&namer->errand, module, 0, &(struct symbol_answer){ 0 });
	return module;
}

/* Without a build ID, nothing shows that the file here is the one that ran. */
static struct module *module_of(struct namer *namer, const struct profile *profile,
				const struct stored_mapping *mapping)
{
	const char *path = profile_string(profile, mapping->path);
	const char *build_id = profile_string(profile, mapping->build_id);
	CLEANUP(buffer_release) struct buffer key = { 0 };

	buffer_append_string(&key, build_id);
	buffer_append_string(&key, path);
	if (!*build_id || key.failed || array_reserve(&namer->known, 1) < 0)
		return NULL;

	int number = intern_add(&namer->keys, key.data, key.size);

	if (number < 0)
		return NULL;
	if ((size_t)number == namer->known.count)
		namer->known.items[namer->known.count++] =
			open_module(namer, path, build_id, number);
	return namer->known.items[number];
}

/* Its module is NULL if the location needs no name, or can get none. */
static struct frame frame_of(struct namer *namer, const struct profile *profile, uint32_t number)
{
	const struct stored_location *location = profile_location(profile, number);
	const struct stored_mapping *mapping = profile_mapping(profile, location->mapping);

	if (!location->nameless || !(mapping->name_later || namer->tries_again) ||
	    location->kind != FRAME_NATIVE)
		return (struct frame){ 0 };

	struct module *module = module_of(namer, profile, mapping);
	const struct code_segment *code =
		module ? layout_at_address(module_layout(module), mapping->start) : NULL;
	/* A debug file that stands in for its program has other offsets. */
	uint64_t offset = code && code->address == mapping->start && code->offset == code->address
				  ? code->offset
				  : mapping->offset;

	return (struct frame){ module, location->address - mapping->start + offset };
}

static int add_named_location(void *frames, struct profile *into, uint32_t number)
{
	const struct frame *frame = (const struct frame *)frames + number;
	struct symbol_answer answer;

	if (!frame->module)
		return -ENOENT;
	module_name(frame->module, frame->place, &answer);
	return !answer.count ? -ENOENT
			     : tally_add_location(into, frame->module, frame->place, &answer);
}

int namer_name(struct namer *namer, const struct profile *profile, struct profile **ret)
{
	size_t count = intern_count(&profile->locations), wanted = 0;
	CLEANUP(freep) struct frame *frames = calloc(count + 1, sizeof(*frames));
	struct merge_options options = { .replace_location = add_named_location,
					 .context = frames };
	CLEANUP(profile_freep) struct profile *named = NULL;

	if (!frames)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		frames[i] = frame_of(namer, profile, i);
	for (size_t i = 0; i < count; i++)
		if (frames[i].module)
			module_name_sampled(frames[i].module, frames[i].place);
	for (size_t i = 0; i < count; i++) {
		while (frames[i].module && !module_name_want(frames[i].module, frames[i].place))
			errand_wait(&namer->errand);
		wanted += frames[i].module != NULL;
	}

	int r = wanted ? profile_merge(&named, profile, &options) : 0;

	if (r == 0)
		*ret = TAKE(named);
	return r;
}
