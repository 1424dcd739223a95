#include "format/flame_colours.h"

#include "format/embed.h"

EMBED(flame_themes, EMBEDDED("src/format/page/colours.css"));

/* Labels are nearly black on the light colours, and nearly white on the dark ones. */
const struct flame_colour flame_colours[FLAME_KIND_COUNT] = {
	[FLAME_NATIVE] = { "native", "native", "#f9a94b", "#b05c17" },
	[FLAME_INLINED] = { "inlined", "inlined", "#fbd98a", "#8a701f" },
	[FLAME_NAMELESS] = { "nameless", "no name", "#d3c6b4", "#625a4e" },
	[FLAME_KERNEL] = { "kernel", "kernel", "#7dbcee", "#26689f" },
	[FLAME_JIT] = { "jit", "JIT", "#86d08c", "#2c7d43" },
	[FLAME_PYTHON] = { "python", "Python", "#6fd3c7", "#17786d" },
	[FLAME_PHP] = { "php", "PHP", "#aeb0f2", "#5355b0" },
	[FLAME_RUBY] = { "ruby", "Ruby", "#f3b0c8", "#96446a" },
	[FLAME_JAVA] = { "java", "Java", "#b9dc6b", "#55731a" },
	[FLAME_JAVASCRIPT] = { "javascript", "JavaScript", "#d9aef0", "#7d47a3" },
	[FLAME_MARKER] = { "marker", "incomplete stack", "#ff6b7d", "#d0203f" },
	[FLAME_PROCESS] = { "process", "process", "#c3cad6", "#47515f" },
};

void flame_put_colours(FILE *out)
{
	fprintf(out, "%s:root {\n", flame_themes);
	for (size_t i = 0; i < ARRAY_SIZE(flame_colours); i++)
		fprintf(out, "\t--%s: var(--light, %s) var(--dark, %s);\n", flame_colours[i].name,
			flame_colours[i].light, flame_colours[i].dark);
	fputs("}\n", out);
}
