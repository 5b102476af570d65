"""Asking a served model, for every command that does: the client, its reply cache, and a vLLM of our own."""
