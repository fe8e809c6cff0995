PREFIX ?= /usr/local
# What make install adds to the default backends, as in TRAITS=SQLite,Encryption, or TRAITS=all.
TRAITS ?= $(if $(POSTGRES),Postgres)

SIMULATE_SECONDS ?= 60

ALL = Postgres,SQLite,Encryption
# SwiftPM passes traits to the compiler in the order of a set, and builds everything again whenever that order changes.
SWIFT_BUILD = SWIFT_DETERMINISTIC_HASHING=1 swift build -Xswiftc -warnings-as-errors
# Each trait's library.
libraries = liblmdb-dev zlib1g-dev $(if $(findstring Postgres,$1),libpq-dev) \
	$(if $(findstring SQLite,$1),libsqlite3-dev) $(if $(findstring Encryption,$1),libssl-dev)
TEST_TOOLS = $(call libraries,$(ALL)) lmdb-utils sqlite3 acl python3 python3-cryptography jq groff-base
THREAD_TESTS = ConcurrencyTests ConformanceTests/races OperationTests TransactionTests ObservationTests ObserverIsolationTests CallerTests \
	ObservedQueryTests SuspensionTests QueryWalkTests/cancellation QueryWalkTests/busyWriters \
	EncryptionTests KeyTests/noValueIsSealed SQLiteBackendTests BackupTests/aBackupOfABusyStore \
	PostgresTests.PostgresTests/races PostgresTests.PostgresTests/transactions
# Optimisation changes nothing for these, which test the testing tools or wait for a compiler or a server.
DEBUG_ONLY_TESTS = PostgresTests MistakeTests ReportTests ModelsTests GeneratedModelTests aMoveSurvivesAFaultAtEachStep
INSTALLED = $(if $(filter all,$(TRAITS)),$(ALL),$(TRAITS))
SHARE = $(DESTDIR)$(PREFIX)/share

.PHONY: run build-tests test test-release test-postgres test-threads test-kills test-conformance test-upgrade test-drill test-docs simulate docs examples lint \
	check-tools bench fuzz install

run: ## Run one example on every default backend
	@scripts/need-packages $(call libraries)
	$(SWIFT_BUILD) --product ConfiguredExample
	@scripts/run-examples configured

build-tests:
	@scripts/need-packages $(TEST_TOOLS)
	$(SWIFT_BUILD) --build-tests --traits $(ALL)

test: build-tests ## Run the tests that need no server
	swift test --skip-build --traits $(ALL) --skip PostgresTests

test-postgres: build-tests ## Run the PostgreSQL tests, on servers that they start themselves
	@scripts/need-packages postgresql openssl pgbouncer
	swift test --skip-build --traits $(ALL) --filter PostgresTests

test-release: ## Run the tests with optimisation
	@scripts/need-packages $(TEST_TOOLS)
	$(SWIFT_BUILD) --build-tests --traits $(ALL) -c release
	swift test --skip-build --traits $(ALL) -c release $(addprefix --skip ,$(DEBUG_ONLY_TESTS))

test-threads: ## Run the concurrency tests under the thread sanitizer
	@scripts/need-packages $(TEST_TOOLS)
	@scripts/need-packages postgresql
	$(SWIFT_BUILD) --build-tests --traits $(ALL) --sanitize thread --scratch-path .build/threads
	TSAN_OPTIONS="halt_on_error=1" swift test --skip-build --traits $(ALL) --sanitize thread \
		--scratch-path .build/threads $(addprefix --filter ,$(THREAD_TESTS))

test-kills: build-tests ## Kill 1,000 writers on each persistent backend, and an upgrade at each step
	ARCHIVEKIT_KILLS=1000 swift test --skip-build --traits $(ALL) --filter killedWriters --filter anUpgradeSurvivesAKill

test-conformance: build-tests ## Run the whole conformance suite 20 times on a sound backend, and on each of its mistakes
	ARCHIVEKIT_WHOLE_SUITE=1 swift test --skip-build --traits $(ALL) --filter MistakeTests

test-upgrade: build-tests ## Upgrade stores beside a running program of release 1.1
	@scripts/need-packages git postgresql
	@scripts/test-upgrade

simulate: ## Simulate random systems for SIMULATE_SECONDS (60); SEED=number picks the first
	@scripts/need-packages $(call libraries,$(ALL))
	$(SWIFT_BUILD) -c release --traits $(ALL) --product simulate
	.build/release/simulate $(SIMULATE_SECONDS) $(SEED)

test-drill: build-tests ## Encrypt, back up and restore a store that is in use, and move a running service to other backends
	@scripts/need-packages postgresql
	@scripts/drill "$$(swift build --show-bin-path)"
	@scripts/drill-move "$$(swift build --show-bin-path)"

test-docs: build-tests ## Run the manual's samples and the example plugin, in packages that depend on a tagged clone
	@scripts/need-packages git
	@scripts/test-docs "$$(swift build --show-bin-path)"

docs: build-tests ## Build the reference and the manual with DocC, into .build/docs
	@scripts/docs

examples: build-tests ## Run every example
	@scripts/run-examples all

lint:
	@scripts/check-imports
	swift format lint --strict --recursive --parallel Package.swift Sources Plugins Examples Tests \
		Benchmarks/Package.swift Benchmarks/Sources Fuzz/Package.swift Fuzz/Sources
	@# Without Apple's SDKs, the code for its platforms can only be parsed.
	@for target in arm64-apple-macos15.0 arm64-apple-ios18.0; do \
		echo "Parsing for $$target"; \
		swiftc -frontend -parse -swift-version 6 -target $$target -D SQLite -D Encryption \
			$$(grep -rlE '^ *#if .*(Darwin|ObjectiveC|_ObjC|CryptoKit|CoreGraphics|macOS|Linux)' --include='*.swift' Sources Plugins Tests) || exit 1; \
	done

check-tools: build-tests ## Check that the benchmarks and the fuzzer compile
	@scripts/need-packages libplist-dev
	@scripts/check-tools "$$(swift build --show-bin-path)"

bench: ## Measure against Foundation and the C libraries; ONLY=word picks groups
	@scripts/need-packages $(call libraries,$(ALL)) libplist-dev postgresql pgbouncer
	@scripts/refresh-client Benchmarks
	$(SWIFT_BUILD) -c release --package-path Benchmarks
	@scripts/bench $(ONLY)

fuzz: ## Fuzz each parser for FUZZ_SECONDS (600); ONLY=name picks targets
	@scripts/need-packages $(call libraries,Encryption)
	@scripts/fuzz $(ONLY)

install: ## Install archivectl under PREFIX, with its manual page and completions
	@scripts/need-packages $(call libraries,$(INSTALLED))
	swift build -c release --product archivectl $(if $(INSTALLED),--traits $(INSTALLED))
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(SHARE)/man/man1" "$(SHARE)/bash-completion/completions" \
		"$(SHARE)/zsh/site-functions" "$(SHARE)/fish/vendor_completions.d"
	install -m 755 .build/release/archivectl "$(DESTDIR)$(PREFIX)/bin/archivectl"
	.build/release/archivectl manual > "$(SHARE)/man/man1/archivectl.1"
	.build/release/archivectl completions bash > "$(SHARE)/bash-completion/completions/archivectl"
	.build/release/archivectl completions zsh > "$(SHARE)/zsh/site-functions/_archivectl"
	.build/release/archivectl completions fish > "$(SHARE)/fish/vendor_completions.d/archivectl.fish"
