"""The versions that one target has had."""
