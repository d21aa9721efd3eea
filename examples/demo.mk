# `make demo`: profiles examples/game, and leaves its flame graphs in $(DEMO).
DEMO := $(abspath $(BUILD))/demo
DEMO_SECONDS ?= 5
DEMO_LUASAMP := $(abspath $(BUILD))/luasamp

.PHONY: demo demo-run
demo:
	@tests/packages/need --install build demo
	@$(MAKE) $(ON_ALL_CPUS) all
	@$(MAKE) $(ON_ALL_CPUS) demo-run

demo-run:
	$(call step,record examples/game for $(DEMO_SECONDS) s)
	@mkdir -p $(DEMO)
	cd examples/game && $(DEMO_LUASAMP) record -F 199 -o $(DEMO)/game.pb.gz -- \
		lua5.4 game.lua $(DEMO_SECONDS)
	$(DEMO_LUASAMP) report -o $(DEMO)/game.svg $(DEMO)/game.pb.gz
	$(DEMO_LUASAMP) report -o $(DEMO)/game.html $(DEMO)/game.pb.gz
	@printf '\nOpen the flame graph in a browser: file://%s\n' '$(DEMO)/game.html'
