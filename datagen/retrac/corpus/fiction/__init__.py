"""An invented encyclopedia of any size, which needs no download and which no model can know."""
