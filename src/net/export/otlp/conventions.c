#include "net/export/otlp/conventions.h"

#include "base/text.h"

struct otlp_convention otlp_convention_of(const char *label)
{
	static const struct otlp_convention table[] = {
		{ LABEL_SERVICE, "service.name" },
		{ LABEL_HOST, "host.name" },
		{ LABEL_PID, "process.pid" },
		{ LABEL_PROCESS, "process.title" },
		{ LABEL_EXECUTABLE, "process.executable.path" },
		{ LABEL_CONTAINER, "container.id" },
		{ LABEL_CONTAINER_NAME, "k8s.container.name" },
		{ LABEL_POD, "k8s.pod.name" },
		{ LABEL_NAMESPACE, "k8s.namespace.name" },
		{ LABEL_THREAD, "thread.name", true },
		{ LABEL_TID, "thread.id", true },
		{ LABEL_CPU, "cpu.logical_number", true },
		{ LABEL_STATE, LABEL_STATE, true },
		{ LABEL_IDLE, LABEL_IDLE, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (text_equal(table[i].label, label))
			return table[i];
	return (struct otlp_convention){ label, label };
}

/* A window does not say what a file was written in, but the source of a real function does. */
static const char *native_type(const struct profile *profile,
			       const struct stored_location *location)
{
	uint32_t function = location->lines[location->line_count - 1].function;
	const char *file = profile_string(profile, profile_function(profile, function)->file);

	return text_ends_with(file, ".go") ? "go" : text_ends_with(file, ".rs") ? "rust" : "native";
}

static const char *managed_type(const char *module)
{
	static const struct {
		const char *module;
		const char *type;
	} table[] = { { PYTHON_PATH, "cpython" },
		      { PHP_PATH, "php" },
		      { RUBY_PATH, "ruby" },
		      { JVM_PATH, "jvm" },
		      { V8_PATH, "v8js" } };

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (text_equal(table[i].module, module))
			return table[i].type;
	return NULL;
}

const char *otlp_frame_type(const struct profile *profile, const struct stored_location *location)
{
	switch (location->kind) {
	case FRAME_NATIVE:
		return native_type(profile, location);
	case FRAME_KERNEL:
		return "kernel";
	case FRAME_MANAGED:
		return managed_type(profile_module(profile, location->mapping));
	default:
		return NULL;
	}
}
