name: Test

on: [push, pull_request]

jobs:
  linux:
    runs-on: ubuntu-latest
    container: swift:6.3.1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  # This job has never run. The tests of stores drive Linux's tools, so it runs those of the formats.
  macos:
    runs-on: macos-26
    steps:
      - uses: actions/checkout@v4
      - name: Build as an app does, without LMDB
        run: swift build --target ArchiveKit --traits SQLite
      - run: brew install lmdb
      - name: Test
        run: >
          swift test --traits LMDB,SQLite --filter 'PlistTests|KeyedArchiveTests'
          -Xcc -I"$(brew --prefix)/include" -Xlinker -L"$(brew --prefix)/lib"
