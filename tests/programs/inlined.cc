/* inlined MILLISECONDS: a C++ chain whose last call only DWARF knows of. */
#include "spin.h"

namespace shapes
{
static inline __attribute__((always_inline)) void innermost(long milliseconds)
{
	BURN(milliseconds);
}

template <typename Time> FRAME void measure(Time milliseconds)
{
	innermost(milliseconds);
}
} // namespace shapes

int main(int, char **argv)
{
	shapes::measure(number_from(argv[1]));
	return 0;
}
