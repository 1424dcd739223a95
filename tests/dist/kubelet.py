"""Stands in for a kubelet: turns the DaemonSet into volumes, and into a configuration for runc."""

import json
import shlex

from harness import output_of
from products import manifest

NODE = "node-7"
UNITS = {"Mi": 2**20, "Gi": 2**30}
CPU_PERIOD = 100000


def pod():
    return manifest()["DaemonSet"]["spec"]["template"]["spec"]


def container():
    (only,) = pod()["containers"]
    return only


def memory_limit():
    text = container()["resources"]["limits"]["memory"]
    return int(text[:-2]) * UNITS[text[-2:]]


def probe_url():
    probe = container()["startupProbe"]["httpGet"]
    ports = {port["name"]: port["containerPort"] for port in container()["ports"]}
    return f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}"


def folder_of(volume):
    return volume.get("hostPath", {}).get("path", f"/volumes/{volume['name']}")


def commands_to_make(volume):
    folder = folder_of(volume)
    yield f"mkdir -p {folder}"
    if "hostPath" not in volume:
        yield f"chmod 777 {folder}"
    if "configMap" in volume:
        yield f"mkdir {folder}/..2026; ln -s ..2026 {folder}/..data"
        for key, text in manifest()["ConfigMap"]["data"].items():
            yield f"printf %s {shlex.quote(text)} > {folder}/..data/{key}"
            yield f"ln -s ..data/{key} {folder}/{key}"


def volumes_script():
    return "".join(f"{line}\n" for volume in pod()["volumes"] for line in commands_to_make(volume))


def plain_configuration(bundle, arguments, cgroup):
    """runc's defaults: all namespaces, and parts of /proc and /sys hidden."""
    output_of("runc", "spec", cwd=bundle)
    configuration = json.loads((bundle / "config.json").read_text())
    configuration["process"].update(terminal=False, args=arguments, rlimits=[])
    linux = configuration["linux"]
    linux["cgroupsPath"] = cgroup
    linux["namespaces"] = [{"type": kind}
                           for kind in ("pid", "network", "ipc", "uts", "mount", "cgroup")]
    return configuration


def apply_security(configuration):
    """runc applies no policy unless it is given one. Any setting that is not known here fails."""
    settings = container()["securityContext"]
    process, capabilities = configuration["process"], settings.pop("capabilities")
    process["user"]["uid"] = settings.pop("runAsUser")
    process["noNewPrivileges"] = False
    process["capabilities"] = dict.fromkeys(("bounding", "effective", "permitted"),
                                            [f"CAP_{name}" for name in capabilities["add"]])
    configuration["root"]["readonly"] = settings.pop("readOnlyRootFilesystem")
    assert capabilities["drop"] == ["ALL"]
    assert settings == {"appArmorProfile": {"type": "Unconfined"},
                        "seccompProfile": {"type": "Unconfined"},
                        "seLinuxOptions": {"type": "spc_t"}}


def daemonset_configuration(bundle, image):
    """`image` is the configuration that the Containerfile gave."""
    configuration = plain_configuration(bundle, image["Entrypoint"] + image["Cmd"], "/profiler")
    apply_security(configuration)
    variables = [f"{each['name']}={each.get('value', NODE).replace('$(NODE_NAME)', NODE)}"
                 for each in container()["env"]]
    configuration["process"].update(env=image["Env"] + variables, cwd=image["WorkingDir"])
    linux = configuration["linux"]
    if pod()["hostPID"]:
        linux["namespaces"].remove({"type": "pid"})
    linux["resources"].update(
        memory={"limit": memory_limit()},
        cpu={"quota": int(container()["resources"]["limits"]["cpu"]) * CPU_PERIOD,
             "period": CPU_PERIOD})
    folders = {volume["name"]: folder_of(volume) for volume in pod()["volumes"]}
    configuration["mounts"] += [
        {"type": "bind", "source": folders[mount["name"]], "destination": mount["mountPath"],
         "options": ["rbind", "rprivate", "ro" if mount.get("readOnly") else "rw"]}
        for mount in container()["volumeMounts"]]
    return configuration
