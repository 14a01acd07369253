# Keeps in `library_sources` the backends that can be built.
list(FILTER library_sources EXCLUDE REGEX "/src/storage/backend/(vulkan|cuda)/")
