name: Test

on: [push, pull_request]

jobs:
  linux:
    runs-on: ubuntu-latest
    container: swift:6.3.1-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests build release 1.1 from the history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # This job has never run.
  macos:
    runs-on: macos-26
    steps:
      - uses: actions/checkout@v4
      - name: Choose the newest Xcode
        run: sudo xcode-select --switch "$(printf '%s\n' /Applications/Xcode_26*.app | sort -V | tail -1)"
      - name: Build for iOS
        run: >
          swift build --target ArchiveKit --traits SQLite,Encryption --scratch-path .build/ios
          --triple arm64-apple-ios18.0 --sdk "$(xcrun --sdk iphoneos --show-sdk-path)"
      - name: Build for macOS as an app does, with the system's libraries alone
        run: swift build --target ArchiveKit --traits SQLite,Encryption
      - name: Install LMDB 0.9, whose file format the fixtures have
        run: |
          git clone --depth 1 --branch LMDB_0.9.31 https://github.com/LMDB/lmdb "$RUNNER_TEMP/lmdb"
          make -C "$RUNNER_TEMP/lmdb/libraries/liblmdb" install prefix="$RUNNER_TEMP/local" ILIBS=liblmdb.a
          echo "$RUNNER_TEMP/local/bin" >> "$GITHUB_PATH"
      # Tests that need Linux, and those that need the corpus, report themselves as skipped.
      - name: Test
        run: |
          ulimit -n 10240
          swift test --traits LMDB,SQLite,Encryption -Xcc -I"$RUNNER_TEMP/local/include" -Xlinker -L"$RUNNER_TEMP/local/lib"
