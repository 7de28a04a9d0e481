"""Chat memory as a library. It knows no screen and no particular model; see `library`."""
