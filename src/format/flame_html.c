/* The page is page/page.html, with each {{NAME}} in it replaced. */
#include "base/text.h"
#include "format/embed.h"
#include "format/escape.h"
#include "format/flame_colours.h"
#include "format/flame_data.h"

#define SCRIPT(name) EMBEDDED("src/format/page/" name ".js")

EMBED(flame_page, EMBEDDED("src/format/page/page.html"));
EMBED(flame_page_style, EMBEDDED("src/format/page/page.css"));
/* These know nothing of the document. */
EMBED(flame_page_sums, SCRIPT("words") SCRIPT("names") SCRIPT("search") SCRIPT("clock")
			       SCRIPT("model") SCRIPT("tree") SCRIPT("functions") SCRIPT("changes")
				       SCRIPT("timeline") SCRIPT("scene") SCRIPT("describe"));
EMBED(flame_page_parts, SCRIPT("dom") SCRIPT("address") SCRIPT("graph") SCRIPT("pointer")
				SCRIPT("strip") SCRIPT("timebar") SCRIPT("table") SCRIPT("calls")
					SCRIPT("controls") SCRIPT("keys") SCRIPT("main"));

/* Writes what the name at the start of `field` stands for. */
static void put_field(const struct flame_data *data, const char *field, FILE *out)
{
	if (text_after(field, "title"))
		escape_xml(data->view->title ?: "Flame graph", SIZE_MAX, out);
	else if (text_after(field, "summary"))
		escape_xml(data->measures.items[data->measures.shown].summary, SIZE_MAX, out);
	else if (text_after(field, "colours"))
		flame_put_colours(out);
	else if (text_after(field, "style"))
		fputs(flame_page_style, out);
	else if (text_after(field, "data"))
		flame_data_write(data, out);
	else if (text_after(field, "script"))
		fprintf(out, "%s%s", flame_page_sums, flame_page_parts);
}

int flame_write_html(const struct view *view, FILE *out)
{
	CLEANUP(flame_data_release) struct flame_data data = { 0 };
	int error = flame_data_build(&data, view);
	const char *rest = flame_page;

	if (error)
		return error;
	for (const char *field; (field = strstr(rest, "{{")); rest = strchr(field, '}') + 2) {
		fwrite(rest, 1, field - rest, out);
		put_field(&data, field + 2, out);
	}
	fputs(rest, out);
	return ferror(out) ? last_error() : 0;
}
