PACKAGES += ncursesw
