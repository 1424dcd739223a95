PACKAGES += inih
