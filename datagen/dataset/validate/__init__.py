"""The checks behind `datagen validate`, one module for each thing that is checked."""
