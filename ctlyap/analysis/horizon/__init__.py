"""The worst case after N steps."""
