#!/bin/sh
# Prints the header that defines WIRE_VERSION. Run at the root of the tree.
#
# The version is a checksum of what the library and the agent must agree on: preload/wire, each
# walker's facts, the names of walkers and calls, and every header that those include. It is made
# from the text, less comments and layout, so it is the same under every compiler.
set -eu
export LC_ALL=C

with_includes() {
    {
        printf '%s\n' "$@"
        grep -H '^#include' "$@" | sed -nE -e 's,.*"(preload/.*)".*,\1,p' \
            -e 's,(.*/)[^/]*:#include ARCH_HEADER\((.*)\).*,\1\2_*.h,p'
    } | sort -u
}

before=
files="preload/wire/*.[ch] preload/walk/walker.h $(grep -rlE 'struct.* \w+_facts \{' preload/walk)"
# shellcheck disable=SC2086 # lists of names and patterns
while [ "$files" != "$before" ]; do
    before=$files
    files=$(with_includes $files)
done

# shellcheck disable=SC2086
sum=$(sed -zE 's,("([^"\\\n]|\\.)*")|/\*([^*]|\*+[^*/])*\*+/,\1,g; s/\\\n//g' $files |
    tr -d ' \n' | cksum)

# With its top bit set it is neither 1 nor 2, which were counted by hand.
printf '#define WIRE_VERSION 0x%xu\n' $((${sum% *} | 1 << 31))
