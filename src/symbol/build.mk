EXTRA_LIBS += -liberty
