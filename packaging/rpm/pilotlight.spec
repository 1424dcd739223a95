# The archive's files, under /usr. They must stay as they are, so nothing strips or indexes them.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none

# The same archive gives the same bytes, in a payload that every rpm can read.
%global _buildhost localhost
%global _binary_payload w6.gzdio
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

Name: pilotlight
Version: %{own_version}
Release: 1
Summary: Always-on CPU profiler that needs no frame pointers
Group: Development/Tools
# The first is pilotlight's own. The others are the main ones of what it bundles.
License: MIT AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND Apache-2.0 AND BSD-3-Clause AND MPL-2.0
Packager: The pilotlight authors <maintainers@pilotlight.example>
Source0: pilotlight.tar.gz
# Its libraries are private: it neither needs the host's nor offers its own.
AutoReqProv: no

%description
pilotlight walks native stacks in the kernel, with BPF, so programs need no
rebuild and no restart. Its daemon keeps a week of profiles on the host, and
can send them to Pyroscope, Parca or an OpenTelemetry collector. Its commands
record, report and compare profiles.

%install
mkdir -p %{buildroot}/usr %{buildroot}/etc/pilotlight/conf.d
cd %{buildroot}/usr
tar -xf %{SOURCE0} --strip-components=1 --no-same-owner
sed -i 's|/usr/local/bin/|/usr/bin/|' lib/systemd/system/pilotlight.service
gzip -9n share/man/man?/*
cp share/doc/pilotlight/examples/pilotlight.conf ../etc/pilotlight
# Even a host that installs no documentation gets the licences.
mkdir -p share/licenses/pilotlight
mv share/doc/pilotlight/LICENSE share/doc/pilotlight/bundled share/licenses/pilotlight

%post
if [ "$1" = 1 ]; then
	systemctl --quiet enable pilotlight.service || :
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	if systemctl --quiet is-enabled pilotlight.service; then
		systemctl restart pilotlight.service || :
	else
		systemctl try-restart pilotlight.service || :
	fi
fi

%preun
if [ "$1" = 0 ]; then
	systemctl --quiet disable pilotlight.service || :
	[ ! -d /run/systemd/system ] || systemctl stop pilotlight.service || :
fi

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
fi

%files
%dir /etc/pilotlight
%dir /etc/pilotlight/conf.d
%config(noreplace) /etc/pilotlight/pilotlight.conf
/usr/bin/pilotlight
/usr/lib/pilotlight
/usr/lib/systemd/system/pilotlight.service
/usr/libexec/pilotlight
/usr/share/bash-completion/completions/pilotlight
/usr/share/zsh/site-functions/_pilotlight
%doc /usr/share/doc/pilotlight
%doc /usr/share/man/man?/*
%license /usr/share/licenses/pilotlight

%changelog
* %{own_date} The pilotlight authors <maintainers@pilotlight.example> - %{own_version}-1
- The changes are in /usr/share/doc/pilotlight/changelog.md.
