# After a failure, prints what the system logged, each part under a "==== NAME" line. What is not readable is left out.
exec 2>/dev/null </dev/null
echo "==== dmesg.log"
dmesg | tail -n 300
if command -v logcat >/dev/null; then
    echo "==== logcat.log"
    logcat -d -t 1000
fi
# Only a tombstone from this job: an older one would mislead.
newest=$(find /data/tombstones -type f -name 'tombstone_*' ! -name '*.pb' -newer .orch/turn-1/pid | head -n 1)
if [ -n "$newest" ]; then
    echo "==== tombstone.log"
    head -n 2000 "$newest"
fi
exit 0
