"""The protocol of each paper, look-ahead included."""
