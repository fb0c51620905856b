"""One adapter for each SDP engine. They are loaded on demand, through entry points."""
