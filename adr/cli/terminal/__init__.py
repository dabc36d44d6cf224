"""What commands print, and how they behave in a terminal."""
