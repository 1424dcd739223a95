#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "host/cgroup/cgroup.h"

#include <cmocka.h>

#define ID "3f5a1c0de2b94877a6c1d0e9f8b7a65443210fedcba9876543210123456789ab"
#define OTHER_ID "0000000000000000000000000000000000000000000000000000000000000001"
#define STATIC_ID "0000000000000000000000000000000000000000000000000000000000000002"
#define POD "cart-7d9f8b6c54-x2k4q"
#define UID "1b2c3d4e-0000-4111-8222-abcdef012345"
#define UID_IN_SLICE "1b2c3d4e_0000_4111_8222_abcdef012345"

static char logs[] = "/tmp/pilotlight-test-XXXXXX";
static const char *const entries[] = {
	"pods",
	"containers",
	"pods/shop_" POD "_" UID,
	"containers/" POD "_shop_web-app-" ID ".log",
	"containers/etcd-node-1_kube-system_etcd-" STATIC_ID ".log",
};

static int make_logs(UNUSED void **state)
{
	int r = mkdtemp(logs) ? chdir(logs) : -1;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(entries); i++)
		r = mkdir(entries[i], 0700);
	return r;
}

static int remove_logs(UNUSED void **state)
{
	for (size_t i = ARRAY_SIZE(entries); i--;)
		rmdir(entries[i]);
	return rmdir(logs);
}

static void assert_owner(const char *path, const char *unit, const char *container,
			 const char *service)
{
	struct cgroup_owner owner;
	char name[NAME_MAX + 1];

	cgroup_owner_of(path, logs, &owner);
	assert_string_equal(owner.unit, unit);
	assert_string_equal(owner.container, container);
	assert_string_equal(cgroup_service_name(&owner, name, sizeof(name)) ? name : "", service);
}

static void a_service_is_its_unit_without_instance_or_suffix(UNUSED void **state)
{
	assert_owner("/system.slice/nginx.service", "nginx.service", "", "nginx");
	assert_owner("/system.slice/system-pg.slice/pg@15-main.service/workers",
		     "pg@15-main.service", "", "pg");
	assert_owner("/system.slice/_cpu.service", "cpu.service", "", "cpu");
	assert_owner("/user.slice/user-7.slice/user@7.service/app.slice/sync.service",
		     "sync.service", "", "sync");
	assert_owner("/system.slice/run-parts.service", "run-parts.service", "", "run-parts");
}

static void a_generated_id_is_never_a_service(UNUSED void **state)
{
	assert_owner("/", "", "", "");
	assert_owner("/user.slice/user-0.slice/session-31.scope", "session-31.scope", "", "");
	assert_owner("/system.slice/run-u12.service", "run-u12.service", "", "");
	assert_owner("/system.slice/run-p812-i813.service", "run-p812-i813.service", "", "");
	assert_owner("/system.slice/" ID "-1f.service", ID "-1f.service", "", "");
}

static void each_runtimes_container_is_known(UNUSED void **state)
{
	assert_owner("/docker/" ID, "", ID, "");
	assert_owner("/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID, "");
	assert_owner("/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID, "");
	assert_owner("/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "",
		     "");
	assert_owner("/docker/a" ID, "", "", "");
}

static void a_pod_is_named_by_the_kubelets_logs(UNUSED void **state)
{
	static const char *const paths[] = {
		"/kubepods/burstable/pod" UID "/" ID,
		"/kubepods.slice/kubepods-pod" UID_IN_SLICE ".slice/cri-containerd-" ID ".scope",
		"/system.slice/containerd.service/kubepods-pod" UID_IN_SLICE
		".slice:cri-containerd:" ID,
	};
	struct cgroup_owner owner;
	char name[NAME_MAX + 1];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		cgroup_owner_of(paths[i], logs, &owner);
		assert_string_equal(owner.pod, POD);
		assert_string_equal(owner.container_name, "web-app");
		assert_true(cgroup_service_name(&owner, name, sizeof(name)));
		assert_string_equal(name, "shop/cart");
	}
	cgroup_owner_of("/kubepods/pod" UID "/" OTHER_ID, logs, &owner); /* its sandbox */
	assert_string_equal(owner.namespace, "shop");
	assert_string_equal(owner.pod, POD);
	assert_true(cgroup_service_name(&owner, name, sizeof(name)));
	assert_string_equal(name, "shop/cart");
	assert_owner("/kubepods/pod0123456789abcdef0123456789abcdef/" STATIC_ID, "", STATIC_ID,
		     "kube-system/etcd");
}

static void names_below_a_unit_or_a_container_do_not_count(UNUSED void **state)
{
	assert_owner("/system.slice/a.service/sshd.service", "a.service", "", "a");
	assert_owner("/docker/" ID "/sshd.service/" OTHER_ID, "", ID, "");
	assert_false(cgroup_in_unit("/system.slice/a.service/sshd.service", "sshd"));
	assert_false(cgroup_in_unit("/docker/" ID "/sshd.service", "sshd"));
}

static void a_units_glob_implies_service(UNUSED void **state)
{
	assert_true(cgroup_in_unit("/system.slice/web@1.service/x", "web@*"));
	assert_true(cgroup_in_unit("/system.slice/web.service", "web.service"));
	assert_true(cgroup_in_unit("/system.slice/web.service", "system.slice"));
	assert_true(cgroup_in_unit("/system.slice/a\\x2db.service", "a\\x2db"));
	assert_false(cgroup_in_unit("/system.slice/web.scope", "web"));
	assert_false(cgroup_in_unit("/system.slice/web2.service", "web"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_service_is_its_unit_without_instance_or_suffix),
		cmocka_unit_test(a_generated_id_is_never_a_service),
		cmocka_unit_test(each_runtimes_container_is_known),
		cmocka_unit_test(a_pod_is_named_by_the_kubelets_logs),
		cmocka_unit_test(names_below_a_unit_or_a_container_do_not_count),
		cmocka_unit_test(a_units_glob_implies_service),
	};

	return cmocka_run_group_tests(tests, make_logs, remove_logs);
}
