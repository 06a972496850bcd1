# What ./dev can only emulate or link, run on the real thing.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: brew install boost libnghttp2 openssl # The system has zlib.
      - run: cmake -S . -B build/native -G Ninja -D CMAKE_BUILD_TYPE=Release
      - run: cmake --build build/native
      - name: Run the suite
        run: |
          ulimit -Sn 256 # As in a user's terminal.
          build/native/bin/suite --gtest_brief=1 --root "$RUNNER_TEMP"
          build/native/bin/protocol_suite --gtest_brief=1 --root "$RUNNER_TEMP"
      - name: Overflow a stack
        run: (build/native/bin/scenarios overflow 2>&1 || true) | grep 'stack overflow in fiber'

  windows:
    strategy:
      fail-fast: false
      matrix:
        toolset: [v143, ClangCL]
    runs-on: windows-2022
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: vcpkg install boost-context nghttp2 openssl zlib --triplet x64-windows-static-md
      - name: Configure
        env:
          TOOLSET: ${{ matrix.toolset }}
        run: >
          cmake -S . -B build/native -A x64 -T "$TOOLSET"
          -D "CMAKE_TOOLCHAIN_FILE=$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
          -D VCPKG_TARGET_TRIPLET=x64-windows-static-md
      - run: cmake --build build/native --config Release --parallel
      - name: Run the suite
        run: |
          build/native/bin/Release/suite.exe --gtest_brief=1 --root "$RUNNER_TEMP"
          build/native/bin/Release/protocol_suite.exe --gtest_brief=1 --root "$RUNNER_TEMP"
      - name: Overflow a stack
        run: (build/native/bin/Release/scenarios.exe overflow 2>&1 || true) | grep 'stack overflow in fiber'

  linux:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04-arm, targets: linux }
          - { runner: ubuntu-24.04, targets: wasip1 wasip2 wasip3 wasihttp, wasi_sdk: 33 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 75
    # Debian 12, whose apt ./dev uses, with the Rust that builds Wasmtime.
    container:
      image: rust:1.95-bookworm
      # Docker's default profile forbids io_uring.
      options: --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the released wasi-sdk
        if: matrix.wasi_sdk
        env:
          VERSION: ${{ matrix.wasi_sdk }}
        run: |
          name="wasi-sdk-$VERSION.0-x86_64-linux"
          curl --fail --location "https://github.com/WebAssembly/wasi-sdk/releases/download/wasi-sdk-$VERSION/$name.tar.gz" |
            tar --extract --gzip --directory /opt
          echo "WASI_SDK_PATH=/opt/$name" >>"$GITHUB_ENV"
      - run: ./dev test ${{ matrix.targets }}
