PREFIX ?= /usr/local
SWIFT_BUILD = swift build -Xswiftc -warnings-as-errors
LIBRARIES = liblmdb-dev zlib1g-dev
TEST_TOOLS = lmdb-utils python3 jq

.PHONY: run test test-release test-postgres test-threads test-kills test-docs examples lint api-check api-baseline bench fuzz install

run: ## Run one example on every embedded backend
	@scripts/need-packages $(LIBRARIES)
	$(SWIFT_BUILD) --product ConfiguredExample
	@scripts/run-examples configured

test: ## Run the tests
	@scripts/need-packages $(LIBRARIES) $(TEST_TOOLS)
	$(SWIFT_BUILD) --build-tests
	swift test --skip-build

test-release: ## Run the tests with optimisation
	@scripts/need-packages $(LIBRARIES) $(TEST_TOOLS)
	$(SWIFT_BUILD) --build-tests -c release
	swift test --skip-build -c release

test-postgres: ## Run the PostgreSQL tests, on servers that they start themselves
	@scripts/need-packages $(LIBRARIES) $(TEST_TOOLS) libpq-dev postgresql openssl
	$(SWIFT_BUILD) --build-tests --traits Postgres --scratch-path .build/postgres
	swift test --skip-build --traits Postgres --scratch-path .build/postgres --filter PostgresTests

test-threads: ## Run the concurrency tests under the thread sanitizer
	@scripts/need-packages $(LIBRARIES) $(TEST_TOOLS)
	swift build --build-tests --sanitize thread --scratch-path .build/threads
	TSAN_OPTIONS="halt_on_error=1" swift test --skip-build --sanitize thread --scratch-path .build/threads \
		--filter 'ConcurrencyTests|ConformanceTests/everyBackend'

test-kills: ## Kill 1,000 writers on each persistent backend
	@scripts/need-packages $(LIBRARIES) $(TEST_TOOLS)
	$(SWIFT_BUILD) --build-tests
	ARCHIVEKIT_KILLS=1000 swift test --skip-build --filter killedWriters

test-docs: ## Build and run the manual's samples, as a client package
	@scripts/need-packages $(LIBRARIES) git
	@scripts/test-docs

examples: ## Run every example
	@scripts/need-packages $(LIBRARIES)
	$(SWIFT_BUILD)
	@scripts/run-examples all

lint:
	swift format lint --strict --recursive --parallel Package.swift Sources Plugins Examples Tests \
		Benchmarks/Package.swift Benchmarks/Sources Fuzz/Package.swift Fuzz/Sources

api-check api-baseline: ## Compare the public API with the released one, or record it
	@scripts/need-packages $(LIBRARIES) libpq-dev jq
	@scripts/api $(@:api-%=%)

bench: ## Measure against Foundation and the C libraries; ONLY=word picks groups
	@scripts/need-packages $(LIBRARIES) libplist-dev libpq-dev postgresql
	@scripts/refresh-client Benchmarks
	$(SWIFT_BUILD) -c release --package-path Benchmarks
	@scripts/bench $(ONLY)

fuzz: ## Fuzz each parser for FUZZ_SECONDS (600); ONLY=name picks targets
	@scripts/need-packages $(LIBRARIES)
	@scripts/fuzz $(ONLY)

install: ## Install archivectl under PREFIX; POSTGRES=1 adds that backend
	@scripts/need-packages $(LIBRARIES) $(if $(POSTGRES),libpq-dev)
	swift build -c release --product archivectl $(if $(POSTGRES),--traits Postgres)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 .build/release/archivectl "$(DESTDIR)$(PREFIX)/bin/archivectl"
