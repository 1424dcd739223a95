"""Packages of any Debian release and architecture, fetched by a private apt and never installed."""

from harness import output_of

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
DOWNLOAD_PATIENCE = 900  # seconds


def host_mirror():
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
             "Label: Debian"]
    if not output_of(*query).split():
        output_of("apt-get", "update")
    return output_of(*query).split()[0]


def security_sources():
    """The lines of sources.list for the security updates that this host gets."""
    return sorted(set(output_of("apt-get", "indextargets", "--format",
                                f"deb [signed-by={KEYRING}] $(REPO_URI) $(RELEASE) main",
                                "Origin: Debian", "Label: Debian-Security").splitlines()))


def private_apt(folder, suite, architecture, with_security=False):
    """Sets up apt's state in the folder, and returns a function that runs apt's tools on it."""
    for name in ("etc/apt.conf.d", "etc/preferences.d", "etc/sources.list.d",
                 "state/lists/partial", "cache/archives/partial"):
        (folder / name).mkdir(parents=True)
    (folder / "state/status").touch()
    sources = [f"deb [signed-by={KEYRING}] {host_mirror()} {suite} main",
               *(security_sources() if with_security else [])]
    (folder / "etc/sources.list").write_text("\n".join(sources) + "\n")
    proxies = output_of("apt-config", "dump", "Acquire::http", "Acquire::https")
    (folder / "apt.conf").write_text(f"""{proxies}
        Dir::Etc "{folder}/etc";
        Dir::State "{folder}/state";
        Dir::State::status "{folder}/state/status";
        Dir::Cache "{folder}/cache";
        APT::Architecture "{architecture}";
        APT::Architectures {{ "{architecture}"; }};
        Acquire::Languages "none";
        Acquire::Retries "3";
    """)
    return lambda *command: output_of("env", f"APT_CONFIG={folder}/apt.conf", *command, cwd=folder,
                                      timeout=DOWNLOAD_PATIENCE)
