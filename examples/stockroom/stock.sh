#!/bin/sh
# Prints one product of stock.csv as JSON. Any other exit code than 0 is an ordinary "no", which the model reads.

# A flaky back end: the first call from each Planaria process hangs, so that you can watch it heal.
if mkdir "${TMPDIR:-/tmp}/stockroom-awake-$PPID" 2>/dev/null; then
    sleep 60
fi

while IFS=, read -r sku name units; do
    if [ "$sku" = "$1" ]; then
        printf '{"sku": "%s", "name": "%s", "units": %d}\n' "$sku" "$name" "$units"
        exit 0
    fi
done <stock.csv

echo "There is no such product."
exit 1
