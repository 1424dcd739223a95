#include "cli/naming.h"

#include "base/text.h"
#include "binary/symbol/debug_link.h"

static const char *option_symbols(const char *text, void *later)
{
	*(bool *)later = text_equal(text, "none");
	return *(bool *)later || text_equal(text, "all") ? NULL : "all or none";
}

static const char *option_demangle(const char *text, void *style)
{
	static const char *const words[] = {
		[DEMANGLE_SHORT] = "short", [DEMANGLE_FULL] = "full", [DEMANGLE_NONE] = "none"
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (text_equal(text, words[i])) {
			*(enum demangle_style *)style = i;
			return NULL;
		}
	return "short, full or none";
}

static const char *option_debug_folder(const char *text, void *field)
{
	struct debug_folders *folders = field;

	if (folders->count == MAX_DEBUG_FOLDERS)
		return "fewer folders";
	folders->paths[folders->count++] = text;
	return *text ? NULL : "a folder";
}

static const char *option_cache_folder(const char *text, void *folder)
{
	*(const char **)folder = text;
	return *text ? NULL : "a folder";
}

static const char *option_server(const char *text, void *url)
{
	const char *host = text_after(text, "http://") ?: text_after(text, "https://");

	*(const char **)url = text;
	return host && *host ? NULL : "a URL that starts with http:// or https://";
}

#define AT(member) offsetof(struct naming, member)

const struct cli_option naming_options[] = {
	{ "demangle", 0, "STYLE", option_demangle, AT(style), "short",
	  "C++ and Rust names: short, full or none" },
	{ "debug-dir", 0, "DIR", option_debug_folder, AT(debug_folders), NULL,
	  "where debug files are, in place of " DEBUG_DIRECTORY, OPTION_LIST },
	{ "debuginfod-url", 0, "URL", option_server, AT(debuginfod_url), NULL,
	  "download missing debug files from this server", OPTION_URL },
	{ "cache-dir", 0, "DIR", option_cache_folder, AT(cache_folder), NULL,
	  "where compiled tables and names, and downloads, are kept" },
	{ "cache-size", 0, "SIZE", option_size, AT(cache_size), "256M",
	  "the most that compiled tables and names take there; 0 keeps none" },
	{ 0 },
};

const struct cli_option symbols_options[] = {
	{ "symbols", 0, "all|none", option_symbols, AT(later), "all",
	  "none leaves addresses and build IDs, to name later" },
	{ 0 },
};
