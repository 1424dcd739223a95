PACKAGES += libzstd
