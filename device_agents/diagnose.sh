# After a failure, prints what the system logged, each part under a "==== NAME" line. What is not readable is left out.
diagnose() {
    echo "==== dmesg.log"
    dmesg | tail -n 300
    echo "==== logcat.log"
    logcat -d -t 1000
    # Only a tombstone from this job: an older one would mislead.
    newest=$(find /data/tombstones/ -type f -name 'tombstone_*' ! -name '*.pb' -newer .orch/turn-1/pid | head -n 1)
    echo "==== tombstone.log"
    [ -z "$newest" ] || head -n 2000 "$newest"
}

diagnose </dev/null 2>/dev/null # This script arrives on stdin, which no tool may read.
