PACKAGES += jansson
