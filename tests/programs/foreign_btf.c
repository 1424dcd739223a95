/* With -gbtf, this has the types of a kernel that no host runs. */
struct task_struct {
	int pid;
} task;

int main(void)
{
	return task.pid;
}
