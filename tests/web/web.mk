# The npm packages of package.json, installed under $(BUILD). Without npm, speedscope's tests skip.
WEB := $(BUILD)/web
WEB_SOURCES := collapse/write/web
TYPE_CHECK := $(WEB)/node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --target es2022 \
	--lib es2022,dom,dom.iterable --typeRoots $(WEB)/none

TEST_SETUP += $(if $(shell command -v npm),$(WEB)/installed)
LINT_EXTRAS += lint-web

$(WEB)/installed: tests/web/package.json tests/web/package-lock.json
	@mkdir -p $(@D)
	$(call step,install the npm packages)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error >/dev/null
	@touch $@

# The files of a script share one scope, so unknown and unused names are looked for in the whole.
SVG_SCRIPT := $(addprefix $(WEB_SOURCES)/,shared.js search.js svg.js)
PAGE_SCRIPT := $(filter-out %/svg.js,$(wildcard $(WEB_SOURCES)/*.js))
ESLINT := NODE_PATH=$(abspath $(WEB))/node_modules $(WEB)/node_modules/.bin/eslint --max-warnings 0 \
	-c tests/web/eslint.config.cjs

.PHONY: lint-web
lint-web: $(WEB)/installed
	@$(ESLINT) --rule 'no-undef: off' --rule 'no-unused-vars: off' $(WEB_SOURCES)
	@cat $(PAGE_SCRIPT) | $(ESLINT) --stdin
	@cat $(SVG_SCRIPT) | $(ESLINT) --stdin
	@$(TYPE_CHECK) $(SVG_SCRIPT)
	@$(TYPE_CHECK) $(PAGE_SCRIPT)
