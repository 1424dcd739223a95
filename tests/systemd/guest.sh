#!/bin/bash
# An operator's day, in a guest. Each step leaves a file in /out for test_unit.py to judge.
exec > /out/log 2>&1
set -x
cd /out || exit

await() {
	for _ in $(seq 600); do
		"$@" && return
		sleep 0.5
	done
	return 1
}

logged() {
	journalctl -q -u pilotlight | grep -q "$1"
}

# A unit of another user's, in a home, whose program is deleted once it runs.
start_spinner() {
	install -D -m 700 -o daemon "/payload/$2" "/home/daemon/$2"
	systemd-run -q --unit "$1" -p Type=exec -p User=daemon -p PrivateTmp=yes -p CPUQuota=30% \
		"/home/daemon/$2" 600000
	rm "/home/daemon/$2"
}

has_names() {
	pilotlight snapshot -o "$1" && grep -q 'first_spin' "$1" && grep -q 'read_zero_\[k\]' "$1"
}

start_spinner old@1 first
systemd-run -q --unit zeros -p CPUQuota=20% dd if=/dev/zero of=/dev/null bs=1M
dpkg -i /payload/pilotlight.deb
systemctl is-active pilotlight > installed
systemctl is-enabled pilotlight >> installed
await has_names snapshot.folded
grep -H -E '^(Name|Uid|CapEff)' $(sed 's|.*|/proc/&/status|' \
	/sys/fs/cgroup/system.slice/pilotlight.service/cgroup.procs) > processes
systemd-analyze security --no-pager pilotlight > security
systemd-analyze verify --man=no pilotlight.service > verify 2>&1

echo 'intreval = 2s' > /etc/pilotlight/conf.d/test.conf
systemctl reload pilotlight
echo $? "$(systemctl is-active pilotlight)" > bad-reload

systemd-run -q --unit server systemd-socket-activate -l 127.0.0.1:8080 --inetd -a sh -c \
	'head -n 1 >> /out/uploads; printf "HTTP/1.0 200 OK\r\n\r\n"; cat > /dev/null'
cat > /etc/pilotlight/conf.d/test.conf <<END
interval = 2s
label = zone=guest
exclude-unit = secret
frequency = 49
upload-url = http://localhost:8080/windows
upload-protocol = http
listen = 127.0.0.1:9464
END
systemctl reload pilotlight
await logged reloaded
sleep 4

systemctl stop pilotlight
mv /var/lib/pilotlight before
systemctl start pilotlight
for _ in 1 2; do
	start_spinner secret second
	start_spinner new first
	sleep 4
	systemctl stop secret new
done
await test -s uploads
exec 3<> /dev/tcp/127.0.0.1/9464 && printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3 && cat <&3 > health
systemctl stop pilotlight
systemctl show -p Result -p NRestarts pilotlight > result
cp -a /var/lib/pilotlight after
find /var/lib/pilotlight -perm /007 > readable

pilotlight record -o record.folded -F 499 -- /payload/first 500
systemctl start pilotlight
rm /etc/pilotlight/conf.d/test.conf
dpkg --purge pilotlight
systemctl is-active pilotlight > purged
find /etc /var /usr /run -xdev -name '*pilotlight*' ! -path '/run/systemd/*' >> purged
journalctl -q -u pilotlight -o cat > journal
journalctl -q -u pilotlight -o cat -p warning > warnings
