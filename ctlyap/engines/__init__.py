"""The protocol that SDP engines follow, and how one is found and chosen."""
