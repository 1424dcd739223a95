#include "binary/unwind/machine.h"
#include "binary/unwind/stubs.h"

int stubs_lay_plts(const struct binary *binary, struct rows *rows)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CLEANUP(buffer_release) struct buffer code = { 0 };
		GElf_Shdr plt;

		if (!binary_section(binary, names[i], &plt) ||
		    (rows_cover(rows, plt.sh_addr) &&
		     rows_cover(rows, plt.sh_addr + plt.sh_size - 1)))
			continue;
		if (binary_read_at(binary, plt.sh_addr, plt.sh_size, &code) == -ENOMEM)
			return -ENOMEM;
		machine_paint_plt(rows, plt.sh_addr, reader_of(code.data, code.size), i == 0);
		rows_lay(rows, ROWS_UNDER);
	}
	return 0;
}
