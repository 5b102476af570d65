"""What people read: statistics, plots, the dataset card and the viewer."""
