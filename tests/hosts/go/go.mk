LINT_EXTRAS += lint-go

.PHONY: lint-go
lint-go: | $(TEST_CACHE)
	@! gofmt -d tests/hosts/go | grep .
	@CGO_ENABLED=0 GOCACHE=$(TEST_CACHE)/go-build go vet tests/hosts/go/main.go
