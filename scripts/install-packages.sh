#!/bin/sh
# Installs the system packages that the named groups need and this machine lacks.
# Usage: scripts/install-packages.sh GROUP...
# GROUP: build, python, test, browser, sanitizers, neon, oclgrind, fuzz, release or lint
set -eu

# Each need is probed, not looked up in the package database, so a tool from elsewhere counts.
# A dash means that the package manager offers nothing suitable; commas separate packages.
needs='
group      probe     subject               apt-get                 dnf                 pacman
build      links     -lm                   gcc,libc6-dev           gcc                 gcc
build      program   make                  make                    make                make
build      program   cmake                 cmake                   cmake               cmake
build      program   ninja                 ninja-build             ninja-build         ninja
build      program   pkg-config            pkg-config              pkgconf-pkg-config  pkgconf
build      library   yaml-0.1              libyaml-dev             libyaml-devel       libyaml
build      library   jansson               libjansson-dev          jansson-devel       jansson
build      library   sqlite3               libsqlite3-dev          sqlite-devel        sqlite
build      library   libxxhash             libxxhash-dev           xxhash-devel        xxhash
build      header    gif_lib.h             libgif-dev              giflib-devel        giflib
build      header    CL/cl.h               opencl-c-headers        opencl-headers      opencl-headers
python     module    ensurepip             python3-venv,ca-certificates python3        python
python     pyheader  Python.h              python3-dev             python3-devel       python
test       program   ccache                ccache                  ccache              ccache
test       library   cmocka                libcmocka-dev           libcmocka-devel     cmocka
test       locale    de_DE                 locales                 glibc-locale-source glibc
test       program   c++                   g++                     gcc-c++             gcc
test       links     -l:libOpenCL.so.1     ocl-icd-libopencl1      ocl-icd             ocl-icd
test       opencl    pocl                  pocl-opencl-icd         pocl                pocl
test       program   mpirun                openmpi-bin             openmpi             openmpi
test       program   jq                    jq                      jq                  jq
sanitizers links     -fsanitize=address    gcc                     libasan             gcc
sanitizers links     -fsanitize=undefined  gcc                     libubsan            gcc
sanitizers links     -fsanitize=thread     gcc                     libtsan             gcc
browser    program   chromium              chromium                chromium            chromium
neon       compiler  aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu,libc6-dev-arm64-cross - aarch64-linux-gnu-gcc
neon       program   qemu-aarch64          qemu-user               qemu-user           qemu-user
oclgrind   program   oclgrind              oclgrind                oclgrind            -
fuzz       clang     -fsanitize=fuzzer     clang,libclang-rt-dev   clang,compiler-rt   clang,compiler-rt
fuzz       program   llvm-symbolizer       llvm                    llvm                llvm
release    program   c++                   g++                     gcc-c++             gcc
release    links     -l:libyaml.a          libyaml-dev             -                   -
release    links     -l:libjansson.a       libjansson-dev          -                   -
release    links     -l:libsqlite3.a       libsqlite3-dev          -                   -
release    links     -l:libxxhash.a        libxxhash-dev           -                   -
release    links     -l:libgif.a           libgif-dev              -                   -
lint       program   clang-format          clang-format            clang-tools-extra   clang
lint       program   clang-tidy            clang-tidy              clang-tools-extra   clang
lint       program   shellcheck            shellcheck              ShellCheck          shellcheck
'

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
printf '#include <stdio.h>\nint main(void) { return 0; }\n' >"$scratch/probe.c"

python_headers='import sysconfig; print(sysconfig.get_path("include"))'

is_present() {
    # shellcheck disable=SC2086 # CC may hold several words
    case $1 in
    program) command -v "$2" ;;
    library) pkg-config --exists "$2" ;;
    links) ${CC:-cc} "$scratch/probe.c" "$2" -o "$scratch/probe" ;;
    header) ${CC:-cc} -fsyntax-only -include "$2" "$scratch/probe.c" ;;
    opencl) grep -r "$2" /etc/OpenCL/vendors ;;
    compiler) "$2" "$scratch/probe.c" -o "$scratch/probe" ;;
    clang) clang "$2" -Dmain=LLVMFuzzerTestOneInput "$scratch/probe.c" -o "$scratch/probe" ;;
    module) "${PYTHON:-python3}" -c "import $2" ;;
    pyheader) test -f "$("${PYTHON:-python3}" -c "$python_headers")/$2" ;;
    locale) test -f "/usr/share/i18n/locales/$2" ;;
    esac >/dev/null 2>&1 </dev/null
}

# Sets `missing` to the needs that are not met, and `packages` to those that would meet them.
find_missing() {
    missing='' packages=''
    while read -r group probe subject apt dnf pacman; do
        case " $* " in *" $group "*) ;; *) continue ;; esac
        is_present "$probe" "$subject" && continue
        missing="$missing
  $probe $subject (Debian: $apt)"
        case $manager in
        apt-get) packages="$packages,$apt" ;;
        dnf) packages="$packages,$dnf" ;;
        pacman) packages="$packages,$pacman" ;;
        esac
    done <<END
$needs
END
    packages=$(echo "$packages" | tr , '\n' | grep -vx -e '' -e - | sort -u | paste -s -d ' ' -)
}

manager=''
for candidate in pacman dnf apt-get; do
    if command -v $candidate >/dev/null; then manager=$candidate; fi
done

find_missing "$@"
if [ -n "$packages" ]; then
    as_root=''
    if [ "$(id -u)" != 0 ]; then as_root=sudo; fi
    if ! command -v "${as_root:-env}" >/dev/null; then
        echo "There is no sudo here. As root, install these with $manager: $packages" >&2
        exit 1
    fi
    echo "Installing with ${as_root:+sudo }$manager: $packages"
    # shellcheck disable=SC2086 # a list of words
    case $manager in
    apt-get)
        # One unreachable source must not stop an install from the others.
        $as_root apt-get update -qq || true
        $as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends $packages
        ;;
    dnf) $as_root dnf install -y $packages ;;
    pacman) $as_root pacman -S --needed --noconfirm $packages ;;
    esac
    find_missing "$@"
fi

if [ -n "$missing" ]; then
    echo "Install these, then run the command again:$missing" >&2
    exit 1
fi
