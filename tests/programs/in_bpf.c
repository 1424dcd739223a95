/* in_bpf MILLISECONDS NAME: spends its time in a BPF program of that name, attached to nothing. */
#include <linux/bpf.h>
#include <stdint.h>

#include "spin.h"

#define LENGTH 2000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH] = { { BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	static union bpf_attr load, run;
	char packet[64] = "";

	REQUIRE(argc == 3);
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345 };
	code[LENGTH - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = LENGTH;
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", argv[2]);

	long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));

	REQUIRE(program >= 0);
	run.test.prog_fd = program;
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	REPEAT(number_from(argv[1]), 1,
	       REQUIRE(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0));
	await_test("done");
	return 0;
}
