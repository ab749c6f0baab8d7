#!/bin/sh
# Installs to a scratch prefix, moves it, and uses it as a user would.
# Usage: tests/install.sh BUILD_FOLDER LIBRARY_SUBFOLDER VERSION
set -eu
build=$1 version=$3
example=$(cd "$(dirname "$0")/.." && pwd)/examples/embed.c
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/moved
libraries=$prefix/$2
cd "$scratch"
set -x

cmake --install "$build" --prefix "$scratch/installed"
mv installed moved
export PKG_CONFIG_PATH="$libraries/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
test "$(pkg-config --modversion lope)" = "$version"
"$prefix/bin/lope" list envs | grep CartPole-v1

compile() {
    # shellcheck disable=SC2046 # pkg-config prints several words
    "${CC:-cc}" -std=c11 -Wall -Wextra -Wpedantic -Werror $(pkg-config --cflags lope) "$@"
}

# Each header stands alone.
for header in "$prefix"/include/lope/*.h; do
    printf '#include <lope/%s>\nint main(void) { return 0; }\n' "${header##*/}" >header.c
    compile -fsyntax-only header.c
done

# The shared library exports the functions marked LOPE_API, and nothing else.
grep -v '^ *\(#\|//\)' "$prefix/include/lope/lope.h" | tr '\n' ' ' |
    grep -o 'LOPE_API [^(;]*(' | grep -o 'lope_[a-z0-9_]*($' | tr -d '(' | sort >declared
nm -D --defined-only "$libraries/liblope.so" | cut -d ' ' -f 3 | sort >exported
test -s declared
diff declared exported

# shellcheck disable=SC2046
compile "$example" -o shared $(pkg-config --libs lope)
readelf -d shared | grep -F "[liblope.so.${version%%.*}]"
mkdir shared-run static-run
(cd shared-run && LD_LIBRARY_PATH=$libraries ../shared)

rm "$libraries"/liblope.so*
# shellcheck disable=SC2046
compile "$example" -o static $(pkg-config --static --libs lope)
(cd static-run && ../static)
