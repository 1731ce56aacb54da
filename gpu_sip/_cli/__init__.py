"""The `gpu-sip` command."""
