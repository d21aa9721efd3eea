# The man page and the shells' completions: templates that luasamp fills in from its option table.
# They are the same for every CPU, so a cross build sets GENERATOR to a native luasamp of this source.
GENERATOR ?= $(BUILD)/luasamp
MAN_PAGE := share/man/man1/luasamp.1
BASH_COMPLETION := share/bash-completion/completions/luasamp
ZSH_COMPLETION := share/zsh/site-functions/_luasamp
SHARED_FILES := $(MAN_PAGE) $(BASH_COMPLETION) $(ZSH_COMPLETION)

PRODUCTS += $(addprefix $(BUILD)/,$(SHARED_FILES))
INSTALL_EXTRAS += install-shared
INSTALLED_EXTRAS += $(SHARED_FILES) $(MAN_PAGE:.1=-inject.1) $(BASH_COMPLETION)-inject
LINT_EXTRAS += lint-shared

$(BUILD)/$(MAN_PAGE): docs/luasamp.1.in
$(BUILD)/$(BASH_COMPLETION): docs/completion/luasamp.bash
$(BUILD)/$(ZSH_COMPLETION): docs/completion/_luasamp
$(addprefix $(BUILD)/,$(SHARED_FILES)): $(GENERATOR)
	@mkdir -p $(@D)
	$(call step,generate the man page and the completions)
	$(GENERATOR) generate <$(filter docs/%,$^) >$@

.PHONY: install-shared lint-shared
install-shared: $(addprefix $(BUILD)/,$(SHARED_FILES))
	for file in $(SHARED_FILES); do \
		install -D -m 644 $(BUILD)/$$file "$(DESTDIR)$(PREFIX)/$$file" || exit; done
	ln -sf luasamp.1 "$(DESTDIR)$(PREFIX)/$(MAN_PAGE:.1=-inject.1)"
	ln -sf luasamp "$(DESTDIR)$(PREFIX)/$(BASH_COMPLETION)-inject"

lint-shared: $(addprefix $(BUILD)/,$(SHARED_FILES))
	mandoc -T lint -W warning $(BUILD)/$(MAN_PAGE)
	shellcheck $(BUILD)/$(BASH_COMPLETION)
	zsh -n $(BUILD)/$(ZSH_COMPLETION)
