PACKAGES += libdw liblzma
EXTRA_LIBS += -liberty
