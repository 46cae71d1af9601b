#!/bin/sh
# wide_code_test.sh OBJECT...: a processor without AVX reaches nothing in the objects built for it.
# They may share no function with other objects, and their static initialisers must be plain.
checked=0
for object; do
  case $object in */simd/avx*) checked=$((checked + 1)) ;; *) continue ;; esac
  nm --demangle "$object" | grep ' [TW] ' | grep -v '::N_AVX' && exit 1
  objdump --disassemble --no-show-raw-insn --section .text.startup "$object" 2>/dev/null |
    grep -E '^ *[0-9a-f]+:[[:space:]]+v' && exit 1
done
[ $checked -gt 0 ]
