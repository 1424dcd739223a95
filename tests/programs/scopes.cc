/* scopes MILLISECONDS: inlined functions that have no linkage, and whose own names are alike. */
#include "spin.h"

#define INLINED __attribute__((always_inline))

namespace
{
struct Reader {
	INLINED void step(long milliseconds)
	{
		BURN(milliseconds);
	}
};

struct Writer {
	void step(long milliseconds);
};

inline INLINED void Writer::step(long milliseconds)
{
	BURN(milliseconds);
}
} // namespace

namespace tools
{
template <typename Action> inline INLINED void apply(Action action)
{
	action();
}

FRAME void scan(long milliseconds)
{
	apply([=]() INLINED { BURN(milliseconds); });
	apply([=]() INLINED { BURN(milliseconds); });
}
} // namespace tools

int main(int, char **argv)
{
	Reader().step(number_from(argv[1]));
	Writer().step(number_from(argv[1]));
	tools::scan(number_from(argv[1]));
	return 0;
}
