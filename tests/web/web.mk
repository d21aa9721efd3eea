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

.PHONY: lint-web
lint-web: $(WEB)/installed
	@NODE_PATH=$(abspath $(WEB))/node_modules $(WEB)/node_modules/.bin/eslint --max-warnings 0 \
		-c tests/web/eslint.config.cjs $(WEB_SOURCES)
	@$(TYPE_CHECK) $(addprefix $(WEB_SOURCES)/,search.js svg.js)
	@$(TYPE_CHECK) $(addprefix $(WEB_SOURCES)/,search.js tree.js page.js)
