AGENT_LIBS += -lncursesw -ltinfo
