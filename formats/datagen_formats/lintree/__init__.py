"""The LinTree text formats. Nothing here knows a puzzle: states and actions are opaque text."""
