"""The bundled colour themes, one TOML file each."""
