"""The `morelike` command."""
