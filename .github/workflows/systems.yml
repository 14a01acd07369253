# Builds and tests ingot on each system with its usual packages, and builds the wheels. It publishes nothing.
name: Systems

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make test

  macos:
    runs-on: macos-14
    steps:
      - uses: actions/checkout@v4
      - run: brew install yajl pcre2 cmocka
      - run: cmake -B build/release -DINGOT_BUILD_TESTS=ON
      - run: cmake --build build/release --parallel 3
      - run: ctest --test-dir build/release --output-on-failure

  windows:
    runs-on: windows-2022
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        id: msys2
        with:
          msystem: CLANG64
          pacboy: clang:p ninja:p
      - name: Use clang for MinGW
        shell: pwsh
        run: Add-Content $env:GITHUB_PATH '${{ steps.msys2.outputs.msys2-location }}\clang64\bin'
      - run: vcpkg install yajl pcre2 zlib cmocka --triplet x64-mingw-static --host-triplet x64-mingw-static
      - run: >
          cmake -G Ninja -B build/release -DCMAKE_C_COMPILER=clang -DINGOT_BUILD_TESTS=ON
          "-DCMAKE_PREFIX_PATH=$env:VCPKG_INSTALLATION_ROOT/installed/x64-mingw-static"
      - run: cmake --build build/release
      - run: ctest --test-dir build/release --output-on-failure

  wheels:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        id: msys2
        if: runner.os == 'Windows'
        with:
          msystem: CLANG64
          pacboy: clang:p ninja:p
      - name: Use clang for MinGW
        if: runner.os == 'Windows'
        shell: pwsh
        run: Add-Content $env:GITHUB_PATH '${{ steps.msys2.outputs.msys2-location }}\clang64\bin'
      - run: pipx run cibuildwheel==2.23.3
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.system }}
          path: wheelhouse/*.whl
