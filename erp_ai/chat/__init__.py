"""Conversations: what the desk, RPC clients and the standalone page all call."""
