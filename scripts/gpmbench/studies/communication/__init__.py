"""Who starts a transfer: the host, or a kernel. docs/gpmbench/communication.md is its page."""
