/*
 * libunwind sees a make-believe process that holds three things: the copy of the stack, the file's
 * .eh_frame at its real address, and a search table with the one FDE that we found for it. So it
 * opens no file, needs no .eh_frame_hdr, and has no reason to guess.
 */
#include "binary/unwind/foreign.h"

#include <libunwind.h>

/* Exported, and used by perf, but in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			unw_proc_info_t *ret, int need_unwind_info, void *argument);

#define TABLE_ADDRESS (UINT64_C(1) << 62) /* not canonical, so nothing else is there */

struct target {
	const struct stack_copy *stack;
	const struct cfi *cfi;
	struct registers registers;
	uint64_t cfi_address; /* in the process */
	uint64_t fde_address;
	bool is_searching;
	bool was_refused; /* a register, or a word of memory */
};

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *ret,
			  int need_unwind_info, void *argument)
{
	struct target *target = argument;
	uint64_t pc = target->registers.value[R_PC];
	/* The table's entry is all zeros: this very pc, and an FDE at `segbase`. */
	unw_dyn_info_t table = {
		.start_ip = pc,
		.end_ip = pc + 1,
		.format = UNW_INFO_FORMAT_IP_OFFSET,
		.u.rti = { .segbase = target->fde_address,
			   .table_data = TABLE_ADDRESS,
			   .table_len = 1 },
	};

	if (ip != pc)
		return -UNW_EINVAL;

	target->is_searching = true;
	int r = search_unwind_table(space, ip, &table, ret, need_unwind_info, argument);
	target->is_searching = false;
	return r == -UNW_ENOINFO ? -UNW_EINVAL : r; /* that error would start the guessing */
}

/* libunwind reads whole, aligned words, which may stick out at either end. */
static bool read_cfi(const struct target *target, uint64_t address, uint64_t *ret)
{
	const struct buffer *bytes = &target->cfi->bytes;
	bool is_inside = false;

	*ret = 0;
	for (unsigned i = 0; i < sizeof(*ret); i++) {
		uint64_t position = address + i - target->cfi_address;

		if (position < bytes->size) {
			*ret |= (uint64_t)bytes->data[position] << 8 * i;
			is_inside = true;
		}
	}
	return is_inside;
}

static int access_mem(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
		      int is_write, void *argument)
{
	struct target *target = argument;

	if (is_write)
		return -UNW_EINVAL;
	/* The search also reads our table, and the pointer to a personality routine: zeros do. */
	if (read_cfi(target, address, value) || target->is_searching)
		return 0;
	/* They also do for the instruction, which on arm64 it compares with a signal's return. */
	if (address == target->registers.value[R_PC] ||
	    stack_copy_read(target->stack, address, value))
		return 0;
	target->was_refused = true;
	return -UNW_EINVAL;
}

/* libunwind numbers the registers as DWARF does, and so do we. */
static int access_reg(UNUSED unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value,
		      int is_write, void *argument)
{
	struct target *target = argument;

	if (is_write || reg < 0 || reg >= R_COUNT || !(target->registers.known & R_BIT(reg))) {
		target->was_refused = true;
		return -UNW_EINVAL;
	}
	*value = target->registers.value[reg];
	return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind's signature */
static int no_dynamic_info(UNUSED unw_addr_space_t space, UNUSED unw_word_t *ret,
			   UNUSED void *argument)
{
	return -UNW_ENOINFO;
}

static void put_unwind_info(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *info,
			    UNUSED void *argument)
{
}

static int take_registers(unw_cursor_t *cursor, const struct stack_copy *stack,
			  struct registers *ret)
{
	const uint64_t needed = R_BIT(R_PC) | R_BIT(R_SP);
	struct registers caller = { 0 };
	unw_save_loc_t place;
	unw_word_t value;

	for (int reg = 0; reg < R_COUNT; reg++) {
		if (((CALLEE_SAVED | needed) & R_BIT(reg)) &&
		    unw_get_reg(cursor, reg == R_PC ? UNW_REG_IP : reg, &value) == 0) {
			caller.value[reg] = reg == R_PC ? without_signature(value) : value;
			caller.known |= R_BIT(reg);
		}
	}
	/* Version 1.6 gives the CFA for sp, even where the CFI says that sp was saved. */
	if (unw_get_save_loc(cursor, R_SP, &place) == 0 && place.type == UNW_SLT_MEMORY &&
	    stack_copy_read(stack, place.u.addr, &value))
		caller.value[R_SP] = value;

	if ((caller.known & needed) != needed)
		return -EFAULT;
	*ret = caller;
	return 1;
}

static int step(unw_addr_space_t space, struct target *target, struct registers *ret)
{
	unw_cursor_t cursor;
	unw_word_t value;

	if (unw_init_remote(&cursor, space, target) < 0)
		return -EFAULT;

	int r = unw_step(&cursor);
	/* On arm64 it reports no failure: it calls that the end of the stack, or it guesses. */
	if (HAS_LINK_REGISTER && (r == 0 || target->was_refused))
		return -EFAULT;
	if (r > 0)
		return take_registers(&cursor, target->stack, ret);
	/* libunwind also ends a stack where only rbp is undefined. */
	return r == 0 && unw_get_reg(&cursor, R_FP, &value) != -UNW_EBADREG ? 0 : -EFAULT;
}

int foreign_file_load(struct foreign_file *file, const struct binary *binary)
{
	if (!binary_is_native(binary))
		return -EOPNOTSUPP;
	file->layout = binary->layout;
	return cfi_load(&file->cfi, binary, CFI_EH_FRAME);
}

void foreign_file_release(struct foreign_file *file)
{
	cfi_release(&file->cfi);
	*file = (struct foreign_file){ 0 };
}

int unwind_foreign_step(const struct foreign_file *file, uint64_t offset, bool is_return_address,
			const struct stack_copy *stack, struct registers *registers)
{
	static unw_accessors_t accessors = { .find_proc_info = find_proc_info,
					     .put_unwind_info = put_unwind_info,
					     .get_dyn_info_list_addr = no_dynamic_info,
					     .access_mem = access_mem,
					     .access_reg = access_reg };
	const struct code_segment *code = layout_at_offset(&file->layout, offset);
	const struct fde_entry *entry = cfi_find(&file->cfi, offset);
	if (!code || !entry)
		return -ENOENT;

	/* libunwind takes the pc of a first frame as it is, so it must point into the call. */
	struct target target = { .stack = stack, .cfi = &file->cfi, .registers = *registers };
	target.registers.value[R_PC] -= is_return_address;
	uint64_t bias = target.registers.value[R_PC] - (offset - code->offset + code->address);
	target.cfi_address = file->cfi.address + bias;
	target.fde_address = target.cfi_address + entry->position;

	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	if (!space)
		return -ENOMEM;
	int r = step(space, &target, registers);
	unw_destroy_addr_space(space);
	return r;
}
