"""Timelines, lyrics, audio regions, requests and takes. No torch, no sockets."""
