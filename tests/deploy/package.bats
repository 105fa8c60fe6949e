#!/usr/bin/env bats
# The installed prefix, the tarball and the .deb, used outside the checkout.
# shellcheck source=tests/deploy/helpers.bash
source "$BATS_TEST_DIRNAME/helpers.bash"

setup_file() {
  unpack_weft
  dpkg-deb --extract "$WEFT_PACKAGES"/weft_*.deb "$work/deb"
  cmake --install "$WEFT_BUILD_DIR" --prefix "$work/first place" >/dev/null
  mv "$work/first place" "$work/moved"
}
setup() {
  cd "$BATS_TEST_TMPDIR" || return
  weft=$work/weft/bin/weft
}

plans() { # WEFT...
  equals "$("$@" plan --model llama-3.1-8b --cluster dgx-h100 --gpus 8 --seq 4096 --global-batch 32 --json | jq '.plans[0].fits')" true
}
measure() { "$1" bench --backend mpi --np 2 --ops all_reduce -b 1K -e 4K -n 2 -w 1 --out run.json; }
reports() { equals "$("$@" report run.json --html report.html --json | jq -c '.runs[0] | [.ranks, .complete]')" "[2,true]"; }
# completions WORD...: what bash offers for the last one.
completions() {
  bash -c 'source "$0"; COMP_WORDS=(weft "$@") COMP_CWORD=$#; _weft; echo "${COMPREPLY[*]}"' \
    "$work/weft/share/bash-completion/completions/weft" "$@"
}

@test "a moved prefix, the tarball and the .deb each measure, report and plan" {
  for home in moved weft deb/usr; do
    rm -f run.json
    measure "$work/$home/bin/weft"
    reports "$work/$home/bin/weft"
    plans "$work/$home/bin/weft"
    contains "$("$work/$home/bin/weft-aws" --help)" "weft-aws up"
    equals "$(cd "$work/$home/lib/weft" && echo ./*.so)" "$(cd "$WEFT_BUILD_DIR/lib/weft" && echo ./*.so)"
    lacks "$(readelf --dynamic "$work/$home/bin/weft" "$work/$home/lib/weft/"*.so | grep PATH)" "$WEFT_BUILD_DIR"
  done
}

@test "the .deb depends on the program's libraries, and on none of the back ends'" {
  depends=$(dpkg-deb --field "$WEFT_PACKAGES"/weft_*.deb Depends)
  contains "$depends" libyaml-cpp
  run ! grep -iE 'mpi|fabric|cuda|cublas|nccl' <<<"$depends"
  [[ ! -e $work/deb/usr/lib/weft/deps ]]
  ls "$work"/deb/usr/share/{man/man1/weft.1*,bash-completion/completions/weft,zsh/vendor-completions/_weft,doc/weft/docs/aws.md}
}

@test "without MPI, CUDA, libfabric or the program's own libraries, the tarball reports and plans, and says what is missing" {
  require_root
  measure "$weft"
  ldd "$work"/deb/usr/{bin/weft,lib/weft/*.so} | awk '/lib(mpi|fabric|nccl|cud|cublas|fmt|yaml)[^ ]* => \// { print $3 }' |
    xargs readlink -f | sort -u >hidden
  contains "$(<hidden)" libmpi
  # shellcheck disable=SC2016
  bare=(unshare --mount sh -ec 'while read -r file; do mount --bind /dev/null "$file"; done <hidden; exec "$0" "$@"' "$weft")
  reports "${bare[@]}"
  plans "${bare[@]}"
  equals "$("${bare[@]}" --version | grep -cE '^ *(mpi|nccl|ofi)\b.*unavailable')" 3
  run -2 "${bare[@]}" bench --backend mpi
  contains "$output" libmpi
}

@test "the installed source builds against a cluster's own MPI" {
  mpi=$PWD/opt/amazon/openmpi
  mkdir -p "$mpi"/{bin,lib}
  cp "$(readlink -f "$(mpicc --showme:libdirs | cut -d' ' -f1)/libmpi.so")" "$mpi/lib/libmpi.so"
  for compiler in mpicc mpicxx; do
    printf '#!/bin/sh\n%s "$@" | sed "s|-L[^ ]*|-L%s|; s| -lmpi_cxx||"\n' "$(command -v $compiler)" "$mpi/lib" | install /dev/stdin "$mpi/bin/$compiler"
  done
  ln -s "$(command -v mpiexec)" "$mpi/bin/mpiexec"
  cmake -S "$work/weft/share/weft" -B build -G Ninja -DWEFT_TESTS=OFF -DCMAKE_PREFIX_PATH="$mpi" -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
  link=$(ninja -C build -t commands weft_mpi_module | tail -n 1)
  contains "$link" "$mpi/lib/libmpi.so"
  # A module is linked with the library path that it is installed with.
  contains "$(grep -o -e '-rpath,[^ ]*' <<<"$link")" "$mpi/lib"
}

@test "the man page formats without a warning, and has every flag of every command" {
  run -0 --separate-stderr env MANWIDTH=200 man --warnings --local-file "$work/weft/share/man/man1/weft.1"
  # shellcheck disable=SC2154
  equals "$stderr" ""
  mapfile -t commands < <(completions "" | xargs -n1)
  contains "${commands[*]}" "bench tune check report"
  for command in "${commands[@]}"; do
    contains "$output" "weft $command [FLAGS]"
    for flag in $("$weft" "$command" --help | grep -oE '^  (-., )?--[a-z0-9_-]+' | tr -d ,); do contains "$output" " $flag"; done
  done
}

@test "bash completes commands, flags, presets, lists and files" {
  touch "my run.json"
  equals "$(completions rep)" report
  equals "$(completions report --clu)" --cluster
  equals "$(completions plan --cluster p5en)" p5en.48xlarge
  equals "$(completions plan --model = llama-3.1-4)" llama-3.1-405b
  equals "$(completions bench --ops ring,all_g)" ring,all_gather
  equals "$(completions bench --pattern pa)" pairs
  equals "$(completions report my)" "my run.json"
  equals "$(completions plan --gpus "")" ""
}

@test "zsh completes the same" {
  run -0 zsh -f "$BATS_TEST_DIRNAME/complete.zsh" "$work/weft/share/zsh/site-functions" \
    "weft rep" "weft report --clu" "weft plan --cluster p5en" "weft bench --ops ring,all_g"
  equals "$output" $'weft report\nweft report --cluster\nweft plan --cluster p5en.48xlarge\nweft bench --ops ring,all_gather'
}
