/*
 * Prints each offset in bpf/runtime/ that differs from what an interpreter's own headers say.
 * OF_PYTHON or OF_PHP chooses which. Ruby installs no header that has its structs.
 */
#include <stddef.h>
#include <stdio.h>

#include "bpf/runtime/layouts.h"

#define CHECK(ours, theirs) \
	((ours) == (theirs) || printf("%s is %d, not %d\n", #ours, (int)(ours), (int)(theirs)))

__attribute__((unused)) static const struct vm_layout *row(int language, int minor, int threaded)
{
	for (size_t i = 0; i < VM_LAYOUTS; i++)
		if (vm_layouts[i].language == language && vm_layouts[i].minor == minor &&
		    vm_layouts[i].free_threaded == threaded)
			return &vm_layouts[i];
	return &vm_layouts[LAYOUT_NONE];
}

#ifdef OF_PYTHON
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif
#ifdef Py_GIL_DISABLED
#define FREE_THREADED 1
#else
#define FREE_THREADED 0
#endif

static void check_frame(const struct python_layout *at)
{
#if PY_MINOR_VERSION >= 13
	CHECK(at->top, offsetof(PyThreadState, current_frame));
	CHECK(at->code, offsetof(_PyInterpreterFrame, f_executable));
	CHECK(at->position, offsetof(_PyInterpreterFrame, instr_ptr));
#elif PY_MINOR_VERSION >= 11
	CHECK(at->top, offsetof(PyThreadState, cframe));
	CHECK(at->free_frames, offsetof(PyThreadState, datastack_top));
	CHECK(at->free_frames + 8, offsetof(PyThreadState, datastack_limit));
	CHECK(at->code, offsetof(_PyInterpreterFrame, f_code));
	CHECK(at->position, offsetof(_PyInterpreterFrame, prev_instr));
#else
	CHECK(at->top, offsetof(PyThreadState, frame));
	CHECK(at->code, offsetof(PyFrameObject, f_code));
	CHECK(at->position, offsetof(PyFrameObject, f_lasti));
	CHECK(at->previous, offsetof(PyFrameObject, f_back));
	CHECK(at->frame_size, sizeof(PyFrameObject));
#endif
#if PY_MINOR_VERSION >= 11
	CHECK(at->previous, offsetof(_PyInterpreterFrame, previous));
	CHECK(at->owner, offsetof(_PyInterpreterFrame, owner));
#endif
#if PY_MINOR_VERSION >= 14 && FREE_THREADED
	CHECK(at->copy_index, offsetof(_PyInterpreterFrame, tlbc_index));
	CHECK(at->copies, offsetof(PyCodeObject, co_tlbc));
#endif
}

static void check_code(const struct python_layout *at)
{
	CHECK(at->file, offsetof(PyCodeObject, co_filename));
	CHECK(at->first_line, offsetof(PyCodeObject, co_firstlineno));
#if PY_MINOR_VERSION >= 12
	CHECK(at->version, offsetof(PyCodeObject, co_version));
#endif
#if PY_MINOR_VERSION >= 11
	CHECK(at->name, offsetof(PyCodeObject, co_qualname));
	CHECK(at->first_traceable, offsetof(PyCodeObject, _co_firsttraceable));
	CHECK(at->code_size, offsetof(PyCodeObject, co_code_adaptive));
#else
	CHECK(at->name, offsetof(PyCodeObject, co_name));
	CHECK(at->code_size, sizeof(PyCodeObject));
#endif
#if PY_MINOR_VERSION >= 10
	CHECK(at->lines, offsetof(PyCodeObject, co_linetable));
#else
	CHECK(at->lines, offsetof(PyCodeObject, co_lnotab));
#endif
}

int main(void)
{
	const struct python_layout *at =
		&row(LANGUAGE_PYTHON, PY_MINOR_VERSION, FREE_THREADED)->python;
	PyASCIIObject string = { .state.kind = 1 };
	unsigned state;

	memcpy(&state, &string.state, sizeof(state));
	CHECK(1U << at->kind_shift, state);
	CHECK(at->thread_id, offsetof(PyThreadState, thread_id));
	CHECK(at->object_size, sizeof(PyObject));
	CHECK(at->ascii_size, sizeof(PyASCIIObject));
	CHECK(at->compact_size, sizeof(PyCompactUnicodeObject));
	check_frame(at);
	check_code(at);
}
#endif

#ifdef OF_PHP
#include <php.h>

int main(void)
{
	const struct php_layout *at = &row(LANGUAGE_PHP, PHP_MINOR_VERSION, 0)->php;

	CHECK(at->top, offsetof(zend_executor_globals, current_execute_data));
	CHECK(at->opcode_count, offsetof(zend_op_array, last));
	CHECK(at->opcodes, offsetof(zend_op_array, opcodes));
	CHECK(at->file, offsetof(zend_op_array, filename));
	CHECK(at->first_line, offsetof(zend_op_array, line_start));
}
#endif
