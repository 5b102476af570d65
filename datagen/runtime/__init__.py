"""What every command runs on: workers, Ray, progress bars, options and optional extras."""
