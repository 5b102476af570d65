"""Which rows stay: one small function a rule, and one runner that counts and keeps the rejects."""
