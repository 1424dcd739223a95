PACKAGES += inih ncursesw
