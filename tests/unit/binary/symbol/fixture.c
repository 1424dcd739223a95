/* A library with a symbol of every awkward kind. build.mk links and strips it in several ways. */
extern volatile int sink;
void imported(void);

static inline __attribute__((always_inline)) void inner(void)
{
	sink = 1; /* line 7 */
}

static inline __attribute__((always_inline)) void middle(void)
{
	inner(); /* line 12 */
	imported();
}

static __attribute__((noinline)) void private_function(void)
{
	middle(); /* line 18 */
	sink = 2;
}

void __internal_name(void)
{
	private_function();
	sink = 3;
}

__attribute__((weak, alias("__internal_name"))) void public_name(void);

__attribute__((symver("old@V1"), symver("versioned@@V2"))) void __versioned(void)
{
	sink = 4;
}

__asm__(".pushsection .text.handwritten, \"ax\"\n"
	".balign 64\n"
	".globl sized, unsized, __restore_rt\n"
	".type sized, %function\n"
	".type unsized, %function\n"
	"sized: .skip 4\n"
	"label: .skip 4\n"
	".size sized, 8\n"
	".skip 56\n"
	"unsized: .skip 64\n"
	"local_unsized: .skip 64\n"
	"__restore_rt: .skip 8\n"
	".size __restore_rt, 8\n"
	".popsection");
