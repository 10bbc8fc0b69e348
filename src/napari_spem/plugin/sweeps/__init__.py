"""The sweep window."""
