#!/bin/sh
# embed.sh FILE: prints, as C strings, assembly that holds that shared object as it would lie in
# memory, with a hidden symbol for each of libunwind's functions. embedded.c includes it.
set -eu
export LC_ALL=C
file=$1
if [ ! -f "$file" ]; then
    echo "$file is missing: install libunwind's development package, or name it in LIBUNWIND" >&2
    exit 1
fi

assembly() {
    readelf --wide --segments "$file" | awk -v file="$file" '
        $1 == "LOAD" && !end { print ".balign " $NF "\nembedded_image:" }
        $1 == "LOAD" {
            print ".org embedded_image + " $3 "\n.incbin \\\"" file "\\\", " $2 ", " $5
            end = ".org embedded_image + " $3 " + " $6 "\n.balign " $NF
        }
        END { print end }'
    readelf --wide --dyn-syms "$file" | awk '$4 == "FUNC" && $(NF - 1) != "UND" && $NF ~ /^_U/ {
        print ".globl " $NF "\n.hidden " $NF "\n.set " $NF ", embedded_image + 0x" $2 }'
}

assembly | sed 's/.*/"&\\n"/'
