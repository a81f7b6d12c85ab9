"""What `fieldwarp.erasure` is built on."""
