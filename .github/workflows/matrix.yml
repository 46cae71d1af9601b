# Compiles each matrix on an ordinary runner, and runs it on a GPU. docs/matrix.md has the set-up.
name: matrix

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  compile:
    runs-on: ubuntu-24.04
    container: debian:12 # its GCC 12 is nvcc's host compiler
    strategy:
      fail-fast: false
      matrix:
        name: [toolkits, flags]
    env:
      NAME: ${{ matrix.name }}
      CMAKE_CXX_COMPILER_LAUNCHER: ccache
      CXX: x86_64-conda-linux-gnu-g++
      CXXFLAGS: --sysroot=/ # for Debian's libraries
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git xz-utils
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Install GCC 16 and CMake 4.4
        run: |
          micromamba create --yes --prefix /opt/toolchain --override-channels --channel conda-forge \
            gxx_impl_linux-64=16 cmake=4.4
          mkdir /opt/bin
          ln -s /opt/toolchain/bin/{cmake,"$CXX"} /opt/bin
          echo /opt/bin >>"$GITHUB_PATH"
      - name: Build mdmini for the CPU
        run: |
          git config --global --add safe.directory "$PWD"
          .ci/setup test
          cmake --preset dev -DMDMINI_CUDA=OFF -DMDMINI_TESTS=OFF
          cmake --build build --target mdmini
      - name: Build the matrix
        run: build/mdmini matrix build "configs/matrix/$NAME.yaml" --install --host-tree build --out built | tee summary.txt
      - name: Pack it # in a tar file, since an artifact loses links and permissions
        if: ${{ !cancelled() }}
        run: |
          printf '~~~\n%s\n~~~\n' "$(cat summary.txt)" >>"$GITHUB_STEP_SUMMARY"
          tar -c built | xz --lzma2=preset=1,dict=64MiB >built.tar.xz
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: built-${{ matrix.name }}
          path: built.tar.xz

  run:
    # Never for pull requests, whose code would run on your machine.
    if: vars.GPU_RUNNER != '' && github.event_name != 'pull_request'
    needs: compile
    runs-on: ${{ vars.GPU_RUNNER }}
    strategy:
      fail-fast: false
      max-parallel: 1 # timings need the GPU alone
      matrix:
        name: [toolkits, flags]
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: built-${{ matrix.name }}
      - name: Validate and time each cell
        run: |
          rm -rf built results
          tar -xf built.tar.xz
          built/mdmini matrix run built --out results
      - if: ${{ !cancelled() }}
        run: cat results/results.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.name }}
          path: results
