"""The parts of `show` that need more than a row: choosing rows, and replaying traces."""
