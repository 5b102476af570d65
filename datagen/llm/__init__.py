"""Asking a served model, for every command that does: the client, its journal, and a vLLM of our own."""
