#!/bin/bash
# An operator's day, in a guest. Each step leaves a file in /out for test_unit.py to judge.
exec > /out/log 2>&1
PS4='$SECONDS s: '
set -x
cd /out || exit

profiles=/var/lib/pilotlight

# A wait that is in vain ends the script: all that follows would wait too.
await() {
	local deadline=$((SECONDS + 240))

	until "$@"; do
		((SECONDS < deadline)) || exit
		sleep 1
	done
}

save_journal() {
	journalctl --sync
	journalctl -q -u pilotlight -o cat > journal
	journalctl -q -u pilotlight -o cat -p warning > warnings
}
trap save_journal EXIT

state() {
	systemctl show -p Type,ActiveState,UnitFileState,MainPID,NRestarts,Result,WatchdogUSec pilotlight > "$1"
}

value_of() { systemctl show --value -p "$1" pilotlight; }
differs() { [ "$(value_of "$1")" != "$2" ]; }
has_snapshot() { compgen -G "$profiles/snapshot-*.pb.gz"; }

windows_have() {
	gzip -dc "$profiles"/cpu-*.pb.gz > /tmp/windows
	for word; do grep -qaF "$word" /tmp/windows || return; done
}

# start_spinner UNIT PROGRAM: as another user, in a home, from a file that is then deleted.
start_spinner() {
	install -D -m 700 -o daemon "/payload/$2" "/home/daemon/$2"
	systemd-run -q --unit "$1" -p Type=exec -p User=daemon -p PrivateTmp=yes -p CPUQuota=30% \
		"/home/daemon/$2" 9999999
	rm "/home/daemon/$2"
}

describe_processes() {
	while read -r pid; do
		grep -E '^(Name|Uid|CapEff)' "/proc/$pid/status"
	done < /sys/fs/cgroup/system.slice/pilotlight.service/cgroup.procs
}

install_it() {
	start_spinner old@1 first
	dpkg -i /payload/pilotlight.deb
	state installed
	systemd-run -q --unit zeros -p CPUQuota=20% dd if=/dev/zero of=/dev/null bs=1M
	systemd-analyze security --no-pager pilotlight > security
	systemd-analyze verify --man=no pilotlight.service > verify 2>&1
	await windows_have __libc_start_main first_outer first_spin read_zero
	describe_processes > processes
}

take_snapshots() {
	systemctl kill -s USR1 pilotlight
	await has_snapshot
	cp "$profiles"/snapshot-*.pb.gz signalled.pb.gz
	pilotlight snapshot -o asked.pb.gz
	systemctl stop zeros old@1
}

reload() {
	echo 'intreval = 1s' > /etc/pilotlight/conf.d/test.conf
	systemctl reload pilotlight
	echo $? > bad-reload

	systemd-run -q --unit server systemd-socket-activate -l 127.0.0.1:8080 --inetd -a sh -c \
		'head -n 1 >> /out/uploads; printf "HTTP/1.0 200 OK\r\n\r\n"; cat > /dev/null'
	cat > /etc/pilotlight/conf.d/test.conf <<-END
		interval = 1s
		label = zone=reloaded
		exclude-unit = secret
		frequency = 49
		upload-url = http://localhost:8080/windows
		upload-protocol = http
		listen = 127.0.0.1:9464
	END
	systemctl reload pilotlight
	await windows_have reloaded
	state reloaded
}

# Its restart also applies the keys that the reload could not.
upgrade() {
	echo 'label = edited=yes' >> /etc/pilotlight/pilotlight.conf
	dpkg -i /payload/upgrade.deb
	state upgraded
	dpkg-query -W -f '${Version}\n' pilotlight > version
	readlink "/proc/$(value_of MainPID)/exe" > executable
}

serve() {
	start_spinner new second
	for _ in 1 2; do
		systemd-run -q --wait --unit secret /payload/named 500
		echo $? >> secret
	done
	await windows_have second_spin
	await test -s uploads
	exec 3<> /dev/tcp/127.0.0.1/9464 && printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3 && cat <&3 > health
	describe_processes > serving
	systemctl stop pilotlight new
	state stopped
	cp -a $profiles windows
	find $profiles -perm /007 > readable
	rm /etc/pilotlight/conf.d/test.conf
}

record() { pilotlight record -F 199 -o record.pb.gz -- /payload/first 1000; }

is_back() { state revived && grep -qx ActiveState=active revived && ! cmp -s watched revived; }

# Only the unit's times are changed, so as not to wait for more than a minute.
hang() {
	mkdir /run/systemd/system/pilotlight.service.d
	printf '[Service]\nWatchdogSec=10s\nRestartSec=0\n' > /run/systemd/system/pilotlight.service.d/haste.conf
	systemctl daemon-reload
	systemctl start pilotlight
	await differs WatchdogTimestampMonotonic "$(value_of WatchdogTimestampMonotonic)"
	state watched
	await systemctl kill --kill-who=main -s STOP pilotlight
	await is_back
	rm -r /run/systemd/system/pilotlight.service.d
}

# /run/systemd is systemd's own memory of the unit.
leftovers() {
	find /etc /var /usr /run /tmp /sys/fs/cgroup -path /run/systemd -prune -o -name '*pilotlight*' -print
	grep -E '^(pilotlight|pl-)' /proc/[0-9]*/comm
}

remove() {
	dpkg --remove pilotlight
	state removed
	ls $profiles /etc/pilotlight > kept
	dpkg --purge pilotlight
	leftovers 2> /dev/null > purged
}

install_it
take_snapshots
reload
upgrade
serve
record
hang
remove
