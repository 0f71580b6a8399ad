"""The memguard command."""
