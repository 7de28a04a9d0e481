"""The screen. Workers report through messages; handlers draw."""
