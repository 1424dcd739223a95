ifeq ($(ARCH),x86_64)
EXTRA_LIBS += -lZydis
endif
