PACKAGES += libsodium
