#!/bin/bash
# The last release's .deb is upgraded during an outage of its back end. Then the RPM has its turn.
# Each step leaves a file in /out for test_upgrade.py to judge.
exec > /out/log 2>&1
PS4='$SECONDS s: '
set -x
cd /out || exit
trap 'journalctl --sync; journalctl -q -o cat > /out/journal' EXIT

profiles=/var/lib/pilotlight

# A wait that is in vain ends the script: all that follows would wait too.
await() {
	local deadline=$((SECONDS + 900))

	until "$@"; do
		((SECONDS < deadline)) || exit
		sleep 2
	done
}

windows_have() { gzip -dc "$profiles"/cpu-*.pb.gz | grep -qaF "$1"; }

state() {
	systemctl show -p ActiveState,UnitFileState,MainPID,NRestarts pilotlight > "$1"
	echo "Program=$(sha256sum < "/proc/$(systemctl show --value -p MainPID pilotlight)/exe")" >> "$1"
}

count_windows() { compgen -G "$profiles/cpu-*" | wc -l; }
has_windows() { (($(count_windows) >= $1)); }
done_until() { sed -n 's/^done 0*//p' $profiles/.upload-cursor; }
has_passed() { [ "$(done_until)" -gt "$1" ]; }

# keep FOLDER
keep() {
	mkdir "$1"
	cp -a /etc/pilotlight "$1/configuration"
	cp -a $profiles "$1/profiles"
}

run_the_last_release() {
	mkdir -p uploads /etc/pilotlight/conf.d
	systemd-run -q --unit sink --working-directory /out/uploads /payload/tls_sink /payload/server.{pem,key}
	systemd-run -q --unit first -p CPUQuota=20% /payload/first 9999999
	cat > /etc/pilotlight/conf.d/test.conf <<-END
		interval = 3s
		upload-url = https://localhost:8443
		upload-protocol = http
		upload-ca-file = /payload/server.pem
		upload-timeout = 5m
	END
	dpkg -i /payload/old.deb
	echo 'label = edited=yes' >> /etc/pilotlight/pilotlight.conf
	await windows_have first_spin
	await has_passed 0
	touch uploads/down
	await has_windows $(($(count_windows) + 3))
	pilotlight snapshot
	systemctl stop first
	state old
	keep before
}

upgrade() {
	dpkg -i --force-confdef /payload/new.deb
	state new
	cp $profiles/.upload-cursor cursor
	pilotlight report -o read.folded before/profiles/cpu-*
	systemd-run -q --unit second -p CPUQuota=20% /payload/second 9999999
	await windows_have second_spin
	rm uploads/down
	await has_passed "$(date +%s%N)"
	systemctl stop pilotlight second
	keep after
	dpkg --purge pilotlight
	rm -r /etc/pilotlight
}

try_the_rpm() {
	mkdir -p /etc/pilotlight/conf.d
	echo 'interval = 3s' > /etc/pilotlight/conf.d/test.conf
	systemd-run -q --unit first -p CPUQuota=20% /payload/first 9999999
	rpm --install --nodeps /payload/pilotlight.rpm # its database knows of no /bin/sh
	state rpm-installed
	await windows_have first_spin
	systemctl stop first
	echo 'label = edited=yes' >> /etc/pilotlight/pilotlight.conf
	rpm --upgrade --nodeps /payload/later.rpm
	state rpm-upgraded
	keep rpm-kept
	rpm --erase pilotlight
	state rpm-erased
	find /etc /usr $profiles -path '*pilotlight*' ! -type d > left
}

run_the_last_release
upgrade
try_the_rpm
