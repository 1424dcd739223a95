# shellcheck shell=busybox
# Puts a guest into one unfriendly state after another. test_hosts.py sets SLOWNESS and a bit mask
# for each capability, and judges the files that this leaves.

# A wait that is in vain ends the script: all that follows would wait too.
await() {
	IFS=. read -r began _ < /proc/uptime
	until "$@"; do
		IFS=. read -r now _ < /proc/uptime
		[ "$now" -lt $((began + 300)) ] || { echo "waited in vain for: $*" >&2; kill $$; exit; }
		sleep 0.1
	done
}

total() { awk '{ n += $NF } END { print n + 0 }'; }
set_kernel() { echo "$2" > "/proc/sys/kernel/$1"; }
set_online() { echo "$1" > /sys/devices/system/cpu/cpu1/online; }

# check NAME CAPABILITIES [OPTION...]
check() {
	name=$1 mask=$(($2))
	shift 2
	as 0 $mask pilotlight check "$@" > "$name.check" 2>&1
	echo $? > "$name.status"
}

# The same without the trial, which is slow, for where a recording follows.
verdicts() {
	as 0 $(($2)) pilotlight check > "$1.check" 2>&1 &
	await grep -qs 'kernel names' "$1.check"
	kill $!
}

has_run() {
	read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ < "/proc/$1/stat"
	[ $((user + system)) -ge "$2" ]
}

has_worker() {
	worker=$(grep -Ehs "\(pl-(lists|tables)\) . $1 " /proc/[0-9]*/stat)
	worker=${worker%% *}
	grep -qs 'Seccomp:.2' "/proc/$worker/status"
}

# Lets the target run while it is recorded. Then prints the pid of one of the recorder's workers.
drive() {
	await test -s "/tmp/$name.recorder"
	kill -CONT $target
	await has_run $target $ticks
	kill -STOP $target
	await has_worker "$(cat "/tmp/$name.recorder")"
	cp "/proc/$worker/status" "$name.worker"
	echo "$worker"
}

# record NAME CAPABILITIES [OPTION...]
# Its target is the hardest: another user's, private, deleted, and older than the recorder. A busy
# host makes an emulated CPU miss ticks, so the target runs for longer until there are enough.
record() {
	name=$1 mask=$(($2))
	shift 2
	mkdir "/tmp/$name"
	cp /usr/local/bin/frames "/tmp/$name"
	chown 1:1 "/tmp/$name/frames"
	chmod 700 "/tmp/$name/frames"
	as 1 0 "/tmp/$name/frames" read_zeros 9999999 &
	target=$!
	await test /proc/$target/fd/3 -ef /dev/zero
	kill -STOP $target
	rm "/tmp/$name/frames"
	for ticks in 40 200 1000; do
		rm -f "/tmp/$name.recorder"
		drive | as 0 $mask pilotlight record -F 499 -p $target -o "$name.pb.gz" -o "$name.folded" \
			--stats "$name.json" "$@" -- sh -c \
			'echo $PPID > /tmp/$0.recorder; read worker; kill -0 $worker; echo $? > $0.kill' \
			"$name" 2> "$name.log"
		[ "$(grep -Ev "$SLOWNESS" "$name.folded" | total)" -lt 40 ] || break
	done
	kill -KILL $target
}

without() {
	for capability; do
		verdicts "$capability" "LEAST & ~$capability"
		record "$capability" "LEAST & ~$capability"
	done
}

# has_samples COUNT PATTERN COMMAND...: runs the command, and counts the daemon's samples that match.
has_samples() {
	count=$1 pattern=$2
	shift 2
	"$@"
	pilotlight snapshot -o /tmp/now.folded > /dev/null &&
		[ "$(grep -E "$pattern" /tmp/now.folded | total)" -ge "$count" ]
}

# spin NAME CPU-MASK: for long enough to outweigh its start, which an emulator makes slow.
spin() {
	cp /usr/local/bin/named "/tmp/$1"
	taskset "$2" "/tmp/$1" 9999999 &
	renice -n 19 -p $!
	await has_samples 100 "^$1;_start.*;spin " sleep 0.5
	kill $!
}

# The daemon cannot look at /proc in time, so only side-band records can tell it of this process.
run_unseen() {
	kill -STOP $daemon
	taskset 2 /tmp/unseen 300
	kill -CONT $daemon
}

# Kernel threads do the work of tearing down network namespaces.
make_namespaces() { for _ in $(seq 20); do unshare -n true; done; }

whole_host() {
	set_online 0
	check offline "LEAST | SYS_ADMIN"
	as 0 $((LEAST | SYS_ADMIN)) pilotlight daemon -F 199 --output-dir windows --keep-free 0 \
		--interval 1h --snapshot-window 1h --stats daemon.json 2> daemon.log &
	daemon=$!
	await grep -qs profiling daemon.log
	spin first_cpu 1
	set_online 1
	spin new_cpu 2
	set_online 0
	set_online 1
	spin returned_cpu 2
	cp /usr/local/bin/named /tmp/unseen
	await has_samples 20 '^unseen;_start.*;spin ' run_unseen
	await has_samples 20 '^kworker.*;worker_thread' make_namespaces

	# What the first CPU sends, the second receives in an interrupt, and is otherwise idle.
	ip link set lo up
	echo 2 > /sys/class/net/lo/queues/rx-0/rps_cpus
	taskset -p 1 $daemon > /dev/null
	taskset -p 1 $$ > /dev/null
	flood &
	await has_samples 20 '^swapper/1;.*net_rx_action' sleep 0.5
	taskset -p 3 $$ > /dev/null
	kill $! $daemon
	wait $daemon
	rm windows/snapshot-*
}

mkdir /run/pilotlight /tmp/no-btf
mount -t securityfs securityfs /sys/kernel/security
echo integrity > /sys/kernel/security/lockdown
ulimit -l unlimited
set_kernel kptr_restrict 1
set_kernel perf_event_paranoid 3
whole_host
check paranoid LEAST
set_kernel perf_event_paranoid 2

check BPF "LEAST & ~BPF"
check PERFMON "LEAST & ~PERFMON"
without CHECKPOINT_RESTORE SYS_PTRACE DAC_READ_SEARCH SYSLOG &
without SETUID SETGID KILL
(ulimit -l 64; check memlock LEAST)
wait

set_kernel kptr_restrict 2
verdicts kptr -1
record kptr -1
set_kernel kptr_restrict 1

cp /sys/kernel/btf/vmlinux /tmp/btf
mount --bind /tmp/no-btf /sys/kernel/btf
check no_btf LEAST
check not_btf LEAST --btf /script
check foreign_btf LEAST --btf /usr/local/bin/foreign_btf
check least LEAST --btf /tmp/btf &
record least LEAST --btf /tmp/btf
wait
umount /sys/kernel/btf

# There is no way back from this. A container cannot see the file.
echo confidentiality > /sys/kernel/security/lockdown
check lockdown -1
umount /sys/kernel/security
check hidden_lockdown -1
